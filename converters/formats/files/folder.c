#include "converters/formats/format.h"

struct tp_output *tp_folder_add(struct tp_folder *folder, const char *name, bool gzip)
{
    TP_FREED char *path = tp_sprintf("%s/%s", folder->path, name);
    unsigned flags = TP_OUTPUT_REPLACES_LINK | (gzip ? TP_OUTPUT_GZIP : 0);
    struct tp_output *output = folder->failed ? NULL : tp_output_open(path, flags);
    if (output)
        TP_PUSH(folder->outputs, output);
    folder->failed |= !output;
    return output;
}

bool tp_folder_commit(struct tp_folder *folder)
{
    bool done = !folder->failed;
    TP_EACH(output, folder->outputs)
        done = done && tp_output_finish(*output);
    TP_EACH(output, folder->outputs) {
        if (done)
            done = tp_output_commit(*output);
        else
            tp_output_discard(*output);
    }
    free((void *)folder->outputs.items);
    return done;
}
