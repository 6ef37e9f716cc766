// How `tpagent ctl` reaches running processes through the trace folder.
//
// The command renames a file into place at TRACE/control. It holds one line:
//
//   TOKEN start|stop|flush|status MILLISECONDS
//
// TOKEN is 16 hex digits, new for each request. With MILLISECONDS above 0, start and stop are undone after
// that long. A process acts once on each token, and ignores the one that was there when it started.
//
// It answers once the request has taken effect and its data is written, by renaming a file into place at
// TRACE/answers/TOKEN.HOST.PID.RANDOM. The command makes that folder and removes the answers. One line:
//
//   recording|paused|between-windows|handed-over|failed RANK RUNS
#pragma once

#define TP_CONTROL_FILE "control"
#define TP_ANSWERS_FOLDER "answers"

enum {
    TP_CONTROL_TOKEN_DIGITS = 16,
};
