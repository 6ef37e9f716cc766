// One HTML file that needs nothing else: the scripts in page/, those of one command, and the JSON that they
// draw. That JSON is no interface: it changes with the scripts. Below are the parts of it that both pages
// have.
#pragma once

#include "converters/query/ranks.h"
#include "converters/query/step_kinds.h"
#include "converters/query/whole_job.h"
#include "converters/util/json.h"

enum {
    TP_SHORT_NAME_WIDTH = 80,
};

// What only one of the pages has. sources.cmake embeds it.
extern const char tp_embedded_view_style[], tp_embedded_view_scripts[], tp_embedded_dashboard_scripts[];

// Prints the cause and returns false on failure.
bool tp_write_page(const char *path, const char *style, const char *scripts, const char *json);

// To seven digits, which keeps a year of figures small.
void tp_write_figure(struct tp_json *json, const char *key, double value);

// What much refers to is written once, at the end, and named by its place in a list. The list is the keys of
// a map. Returns the place of this key, which it adds if it is new.
size_t tp_place_in(struct tp_map *list, const void *key, size_t size);
// Such a list of the frames of stacks. A NULL call is null.
void tp_refer_to_frame(struct tp_json *json, const char *key, struct tp_map *frames,
                       const struct tp_call *call);
void tp_write_frames(struct tp_json *json, const struct tp_map *frames);

// A page knows a kernel by a number, its track. This maps the kernel's name to a size_t.
static inline void tp_set_track(struct tp_map *tracks, const char *kernel, size_t track)
{
    *(size_t *)tp_map_value(tracks, kernel, strlen(kernel), sizeof track) = track;
}

// "stacks" for the flame graph, and "stacks_of", which says what time they cover. stages is a set of TP_IN_*.
void tp_write_flame(struct tp_json *json, const struct tp_summary *summary, unsigned stages,
                    const struct tp_map *tracks, struct tp_map *frames);

// The means that are known, as "requests" and so on.
void tp_write_load(struct tp_json *json, const struct tp_load_figures *load);
// "kinds", as page/kinds.js describes them.
void tp_write_kinds(struct tp_json *json, const struct tp_kind_profiles *kinds, bool with_ledgers);

// "job", as page/job.js describes it.
void tp_write_job(struct tp_json *json, const struct tp_whole_job *job, bool with_causes);
// The "text" and "line" of a row of the job, or of its slow steps.
void tp_write_job_cause(struct tp_json *json, const struct tp_key *key);

void tp_write_ranks(struct tp_json *json, struct tp_names *names, const struct tp_ranks *ranks);
