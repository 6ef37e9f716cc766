// Reads the source lines of Python frames, from files that are still what the program imported, or from
// a notebook's cells.
#include "agent/core/channel/cell_lines.h"
#include "agent/core/files.h"
#include "agent/core/identity.h"
#include "agent/core/inductor.h"
#include "agent/writer/locations.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    MAX_SOURCE_BYTES = 8 << 20,
    MAX_LINE_BYTES = 1024,
};

static uint64_t find_process_start(void)
{
    uint64_t age_ns = tp_identity.age_ns + (tp_now() - tp_identity.start_ns);
    // Both the start and a file's time are rounded to a tick.
    return tp_clock_ns(CLOCK_REALTIME) - age_ns + 20 * TP_MILLISECOND;
}

// When it was imported is not known, only that this was after the process started.
static bool may_have_changed(const char *path)
{
    static uint64_t process_start_ns;
    process_start_ns = process_start_ns ? process_start_ns : find_process_start();
    struct stat status;
    return !tp_is_generated_by_inductor(path) &&
           (stat(path, &status) != 0 ||
            (uint64_t)status.st_ctim.tv_sec * TP_SECOND + (uint64_t)status.st_ctim.tv_nsec >
                process_start_ns);
}

static char *stripped_copy(const char *line)
{
    line += strspn(line, " \t\f");
    size_t length = strcspn(line, "\r\n");
    while (length && strchr(" \t\f", line[length - 1]))
        length--;
    return length && length <= MAX_LINE_BYTES ? strndup(line, length) : NULL;
}

void tp_find_source_lines(const char *path, struct tp_location_fields *const *locations, size_t count)
{
    // Each line of a cell has a key of its own, and so comes by itself.
    if (locations[0]->frame.file_hash) {
        char *line = tp_cell_line_take(locations[0]->frame.file_hash);
        for (size_t i = 0; line && i < count; i++)
            locations[i]->detail = stripped_copy(line);
        free(line);
        return;
    }
    struct tp_bytes source = {0};
    // A relative name was relative to a working directory that may have changed.
    bool usable = path[0] == '/' && tp_read_file(AT_FDCWD, path, 0, MAX_SOURCE_BYTES, &source) &&
                  !may_have_changed(path);
    const char *line = usable ? (const char *)source.data : "";
    line += tp_starts_with(line, "\xef\xbb\xbf") ? 3 : 0;
    uint64_t number = 1;
    for (size_t i = 0; i < count; i++) {
        for (; *line && number < locations[i]->frame.position; number++) {
            line += strcspn(line, "\r\n");
            line += tp_starts_with(line, "\r\n") ? 2 : *line != '\0';
        }
        if (number == locations[i]->frame.position)
            locations[i]->detail = stripped_copy(line);
    }
    tp_bytes_free(&source);
}
