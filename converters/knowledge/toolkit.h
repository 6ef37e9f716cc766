// Where CUDA's compilers find their headers, and where they leave what a cubin says of its code.
#pragma once

// Part of the path of any library's header, whose inlined code is not the user's own.
#define TP_HEADER_FOLDER "/include/"
// A glob for the sections with PTX, and the name of the table that leads from addresses to its lines.
#define TP_PTX_SECTIONS ".nv_debug_ptx_txt*"
#define TP_PTX_LINES_SECTION ".nv_debug_line_sass"
