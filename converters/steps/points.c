#include "converters/steps/points.h"

#include "converters/knowledge/owners.h"
#include "converters/trace/stacks.h"
#include "proto/hash.h"

enum {
    // It bounds the memory where a program keeps making new code. The same holds for their modules and
    // kernels.
    MAX_POINTS = 128 << 10,
};

struct stack_facts {
    // Hashes of the first call_depth frames, and of all.
    uint64_t call;
    uint64_t line;
    size_t call_depth;
    uint64_t model;
    bool in_model;
    bool in_optimizer;
    bool is_named;
    bool compiling;
    // Of a thread that has released the GIL there. NULL until it is known.
    struct tp_point *blocked;
};

static uint64_t hash_number(uint64_t seed, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, seed);
}

// Frames have neither their module nor their class, so the file stands for the first.
static bool is_frame_of(const char *function, const Tpagent__Location *frame)
{
    const char *colon = strchr(function, ':'), *dot = strrchr(colon, '.');
    if (strcmp((dot ? dot : colon) + 1, frame->function) != 0)
        return false;
    TP_FREED char *module = tp_sprintf("/%.*s", (int)(colon - function), function);
    for (char *at = module; (at = strchr(at, '.'));)
        *at = '/';
    TP_FREED char *file = tp_sprintf("/%s", frame->file), *plain = tp_sprintf("%s.py", module),
                  *package = tp_sprintf("%s/__init__.py", module);
    return strcmp(module, "/__main__") == 0 || strstr(file, plain) || strstr(file, package);
}

static bool is_frameworks(const Tpagent__Location *frame)
{
    return tp_owner_of(&(struct tp_call){
               .function = frame->function, .file = frame->file, .line = frame->line}) == TP_OWNER_FRAMEWORK;
}

static struct stack_facts describe(const struct tp_points *points, const struct tp_stack *stack, bool python)
{
    struct stack_facts facts = {.line = 1};
    facts.compiling = python && (stack->facts->autotuning || tp_compiler_of(stack));
    size_t depth = 0;
    for (; depth < tp_running_depth(stack); depth++) {
        const struct tp_location *location = stack->locations[depth];
        const Tpagent__Location *frame = location->facts;
        if (python && tp_location_sign(TP_FRAME_JIT, location))
            break;
        bool calls_model = python && tp_location_sign(TP_FRAME_MODEL_CALL, location);
        bool is_named = python && points->function && is_frame_of(points->function, frame);
        bool optimizes = python && tp_location_sign(TP_FRAME_OPTIMIZER, location);
        // An optimizer may call the model, through a closure.
        bool begins_call = points->function ? is_named && !facts.is_named
                                            : !facts.in_model && (calls_model || (optimizes && !facts.call));
        if (begins_call) {
            facts.call = facts.line;
            facts.call_depth = depth;
        }
        facts.is_named |= is_named;
        facts.in_model |= calls_model;
        facts.in_optimizer = (facts.in_optimizer || optimizes) && !facts.in_model;
        if (facts.in_model && !facts.model && !is_frameworks(frame))
            facts.model = tp_hash_text(tp_hash_text(1, frame->file), frame->function);
        if (!python || !tp_location_sign(TP_FRAME_GENERATED, location))
            facts.line = tp_hash_text(tp_hash_text(facts.line + frame->line + frame->offset, frame->file),
                                      frame->function);
    }
    facts.call_depth = facts.call ? facts.call_depth : depth;
    facts.call = facts.call ? facts.call : facts.line;
    return facts;
}

static struct stack_facts *facts_of(struct tp_points *points, struct tp_stack *stack, bool python)
{
    if (!stack->slot) {
        struct stack_facts facts = describe(points, stack, python);
        stack->slot = tp_arena_copy(&points->segment_memory, &facts, sizeof facts);
    }
    return stack->slot;
}

// Finds or adds the points with those hashes, each within the one before. Returns the finest.
static struct tp_point *intern(struct tp_points *points, const uint64_t hashes[TP_GRAINS],
                               struct tp_point fresh)
{
    struct tp_point *point = NULL;
    for (enum tp_grain grain = 0; grain < TP_GRAINS; grain++) {
        uint64_t key[] = {point ? point->index + 1 : 0, hashes[grain]};
        point = tp_map_get(&points->by_hash, key, sizeof key);
        if (!point && points->all.count >= MAX_POINTS)
            return NULL;
        if (!point) {
            point = tp_map_value(&points->by_hash, key, sizeof key, sizeof *point);
            *point = fresh;
            point->index = (uint32_t)points->all.count;
            point->grain = grain;
            point->at[grain] = point;
            TP_PUSH(points->all, point);
        }
        fresh.at[grain] = point;
        point->deed = TP_MIN(point->deed, fresh.deed);
        point->has_other_threads |= point->thread != fresh.thread;
    }
    return point;
}

static const struct tp_call *path_of(struct tp_points *points, const struct tp_site *site, size_t depth)
{
    points->names = points->names ? points->names : tp_names_new();
    const struct tp_call *path = tp_describe_stack(points->names, site->python_stack, site->native_stack);
    while (path && path->depth > depth)
        path = path->caller;
    return path;
}

static struct tp_point *find_point(struct tp_points *points, const struct tp_site *site)
{
    const Tpagent__Site *call = site->facts;
    bool syncs = call->api >= TPAGENT__API__API_STREAM_SYNCHRONIZE &&
                 call->api <= TPAGENT__API__API_DEVICE_SYNCHRONIZE;
    if (!syncs && call->api > TPAGENT__API__API_GRAPH_LAUNCH)
        return NULL;
    bool python = site->python_stack && site->python_stack->depth;
    struct tp_stack *stack = python ? site->python_stack : site->native_stack;
    struct stack_facts facts = stack ? *facts_of(points, stack, python) : (struct stack_facts){0};
    if (facts.compiling)
        return NULL;
    enum tp_deed deed = call->api == TPAGENT__API__API_GRAPH_LAUNCH ? TP_DEED_REPLAY : TP_DEED_LAUNCH;
    deed = syncs ? TP_DEED_SYNC : deed;
    uint64_t kernel = site->kernel ? tp_hash_text(0, site->kernel->facts->name) : call->function;
    // A line that launches and then waits is two points, but a wait within a model is part of its call.
    uint64_t hashes[] = {hash_number(facts.call, facts.call == facts.line ? 1 + syncs : 0),
                         hash_number(facts.line, syncs), syncs ? 0 : kernel};
    struct tp_point *point = intern(points, hashes,
                                    (struct tp_point){.deed = deed,
                                                      .in_model = facts.in_model,
                                                      .in_optimizer = facts.in_optimizer,
                                                      .is_named = facts.is_named,
                                                      .in_backward = tp_is_backward_site(site),
                                                      .model = facts.model,
                                                      .thread = call->thread});
    if (point && !point->at[TP_GRAIN_CALL]->path)
        point->at[TP_GRAIN_CALL]->path = path_of(points, site, facts.call_depth);
    return point;
}

struct tp_point *tp_site_point(struct tp_points *points, struct tp_site *site)
{
    if (!site)
        return NULL;
    if (!site->slot) {
        struct tp_point *point = find_point(points, site);
        site->slot = point ? (void *)point : points;
    }
    return site->slot == points ? NULL : site->slot;
}

struct tp_point *tp_bare_point(struct tp_points *points, enum tp_deed deed, uint64_t key, uint32_t thread)
{
    // All graphs count as launched from one line.
    uint64_t hashes[] = {hash_number(deed + 2, deed == TP_DEED_REPLAY ? 0 : key), 0, key};
    return intern(points, hashes, (struct tp_point){.deed = deed, .thread = thread});
}

bool tp_waits_for_input(const struct tp_stack *stack)
{
    const struct tp_location *leaf = stack->locations[tp_running_depth(stack) - 1];
    bool waits = tp_location_sign(TP_FRAME_WAIT, leaf) || tp_is_waiting_line(leaf->facts->source);
    for (size_t i = 0; waits && i < tp_running_depth(stack); i++)
        waits = !tp_location_sign(TP_FRAME_DATA_LOADER, stack->locations[i]);
    return waits;
}

static struct tp_point *blocked_point(struct tp_points *points, const struct tp_stack *stack,
                                      const struct stack_facts *facts)
{
    const struct tp_location *leaf = stack->locations[tp_running_depth(stack) - 1];
    bool surely_waits = tp_location_sign(TP_FRAME_WAIT, leaf);
    bool waits = !facts->in_model && !facts->compiling && tp_waits_for_input(stack);
    struct tp_point *point =
        tp_bare_point(points, waits ? TP_DEED_BLOCKED : TP_DEED_RUNNING, waits ? facts->line : 0, 0);
    if (point)
        point->surely_waits = waits && surely_waits;
    return point;
}

struct tp_point *tp_sample_point(struct tp_points *points, const struct tp_host_sample *sample)
{
    if (sample->state != TPAGENT__THREAD_STATE__THREAD_STATE_OUTSIDE_GIL || !sample->stack->depth)
        return tp_bare_point(points, TP_DEED_RUNNING, 0, 0);
    struct stack_facts *facts = facts_of(points, sample->stack, true);
    facts->blocked = facts->blocked ? facts->blocked : blocked_point(points, sample->stack, facts);
    return facts->blocked;
}

void tp_note_launch(struct tp_points *points, struct tp_point *point, const struct tp_launch *launch)
{
    uint32_t arguments = launch->arguments ? launch->arguments->facts->id : 0;
    point->new_arguments +=
        !arguments || (arguments != point->arguments[0] && arguments != point->arguments[1]);
    point->arguments[1] = point->arguments[0];
    point->arguments[0] = arguments;
    const struct tp_scope *module = tp_scope_module(launch->scope);
    if (!module || points->modules.entries.count >= MAX_POINTS)
        return;
    struct tp_point *line = point->at[TP_GRAIN_LINE];
    uint64_t pair = tp_hash_text(line->index, module->facts->name);
    line->modules += tp_map_add(&points->modules, &pair, sizeof pair);
}

void tp_note_run(struct tp_points *points, struct tp_point *point, const struct tp_execution *run)
{
    point->gpu_ns += run->duration_ns;
    // One graph may span several GPUs, so only a launch's first run counts.
    if (run->launch->runs == 1) {
        point->timed_launches++;
        point->devices |= UINT64_C(1) << run->geometry->facts->device % 64;
    }
    if (point->timed_launches == 1 && points->kernels.count < MAX_POINTS)
        TP_PUSH(points->kernels,
                (struct tp_point_kernel){point, tp_hash_text(0, run->geometry->facts->name)});
    struct tp_point *call = point->at[TP_GRAIN_CALL];
    if (run->node && !call->model && run->site && run->site->python_stack)
        call->model = facts_of(points, run->site->python_stack, true)->model;
}

void tp_points_release(struct tp_points *points)
{
    free(points->all.items);
    free(points->kernels.items);
    tp_map_release(&points->by_hash);
    tp_map_release(&points->modules);
    tp_names_free(points->names);
    tp_arena_release(&points->segment_memory);
}
