#include "agent/writer/remote.h"

#include "agent/core/files.h"
#include "agent/core/identity.h"
#include "agent/core/mailbox.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/writer/folder.h"
#include "proto/control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_PERIOD (190 * TP_MILLISECOND)
#define ATTACH_PATIENCE (1500 * TP_MILLISECOND)
#define MAX_MILLISECONDS (UINT64_C(1) << 40)

struct request {
    char token[TP_CONTROL_TOKEN_DIGITS + 1];
    char verb[8];
    uint64_t duration_ns;
};

static struct request latest;

// A file that others may rewrite would let them in without the right to write the folder.
static bool is_guarded_by_folder(int folder, const struct stat *file)
{
    struct stat status;
    return fstat(folder, &status) == 0 && !(file->st_mode & ~status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool read_request(struct request *request)
{
    char line[64] = "";
    struct stat status;
    int folder = tp_folder_open(false);
    int file = folder < 0 ? -1 : tp_open_regular(folder, TP_CONTROL_FILE, O_NOFOLLOW, &status);
    bool has_line =
        file >= 0 && is_guarded_by_folder(folder, &status) && read(file, line, sizeof line - 1) > 0;
    tp_close(file);
    tp_close(folder);
    char digits[16];
    if (!has_line || sscanf(line, "%16[0-9a-f] %7s %15[0-9]", request->token, request->verb, digits) != 3)
        return false;
    request->duration_ns = tp_min(strtoull(digits, NULL, 10), MAX_MILLISECONDS) * TP_MILLISECOND;
    return strlen(request->token) == TP_CONTROL_TOKEN_DIGITS;
}

void tp_remote_start(void)
{
    // A dormant agent writes nothing that would make the folder, and tpagent ctl needs it.
    if (tp_settings.start_dormant)
        tp_close(tp_folder_open(true));
    struct request request;
    if (read_request(&request))
        latest = request;
}

static void start(uint64_t duration_ns)
{
    struct tp_coverage before = tp_coverage();
    if (tp_settings.every_ns)
        tp_post_window(duration_ns);
    else
        tp_post_pause(false, duration_ns);
    // CUPTI is attached at the end of a step, and the answer should tell of that.
    uint64_t deadline_ns = tp_now() + ATTACH_PATIENCE;
    while (tp_detaches() && tp_coverage().recording_ns == before.recording_ns && tp_now() < deadline_ns)
        tp_sleep(TP_MILLISECOND);
}

bool tp_remote_obey(void)
{
    static uint64_t next_poll_ns;
    struct request request;
    if (tp_now() < next_poll_ns)
        return false;
    next_poll_ns = tp_now() + POLL_PERIOD;
    if (!read_request(&request) || strcmp(request.token, latest.token) == 0)
        return false;
    latest = request;
    bool stops = strcmp(request.verb, "stop") == 0;
    if (stops)
        tp_post_pause(true, request.duration_ns);
    else if (strcmp(request.verb, "start") == 0)
        start(request.duration_ns);
    else if (strcmp(request.verb, "flush") != 0 && strcmp(request.verb, "status") != 0)
        return false;
    tp_post_flush();
    return true;
}

void tp_remote_answer(uint64_t runs)
{
    static const char *const states[] = {
        [TP_STATE(RECORDING)] = "recording",
        [TP_STATE(PAUSED)] = "paused",
        [TP_STATE(BETWEEN_WINDOWS)] = "between-windows",
        [TP_STATE(HANDED_OVER)] = "handed-over",
        [TP_STATE(FAILED)] = "failed",
    };
    char name[NAME_MAX];
    char line[96];
    snprintf(name, sizeof name, "%s.%s", latest.token, tp_identity.process);
    snprintf(line, sizeof line, "%s %" PRId32 " %" PRIu64 "\n", states[tp_coverage().state], tp_identity.rank,
             runs);
    int folder = tp_folder_open(false);
    int answers = tp_folder_open_inside(folder, TP_ANSWERS_FOLDER, false);
    tp_folder_put_file(answers, name, line, strlen(line));
    tp_close(answers);
    tp_close(folder);
}
