// The dimensions of the profile: all that a row's time can be filed under. To add one, give it a member here
// and a line in key.c. Grouping, sorting, copying and the file format follow from those.
#pragma once

#include "converters/profile/names.h"

// Summaries store the values of these enums, so new ones go last.

enum tp_stage {
    // Launched after the steps of warm-up. Without steps: after Totals.warm_up_end_ns, or at any time if most
    // of the work precedes that.
    TP_STAGE_STEADY,
    TP_STAGE_WARM_UP,
    // Launched by an autotuner's benchmark.
    TP_STAGE_AUTOTUNING,
};

enum tp_model_phase {
    TP_PHASE_UNKNOWN,
    TP_PHASE_FORWARD,
    TP_PHASE_RECOMPUTATION,
    TP_PHASE_BACKWARD,
    TP_PHASE_OPTIMIZER,
};

// The ledger gives each moment to the first of these that is running. Of the rest, it sets apart the idle
// time that recording caused.
enum tp_entry {
    TP_ENTRY_COMPUTE,
    TP_ENTRY_COMMUNICATION,
    TP_ENTRY_COPY,
    TP_ENTRY_IDLE,
    TP_ENTRY_OWN,
};

// Each comment says what a key's detail, stack and other are. All but the four that are named as entries are
// causes of idle time.
enum tp_cause {
    // The launch that ended the gap was not observed.
    TP_CAUSE_UNKNOWN,
    // stack: the launch, in a slow step's excesses.
    TP_CAUSE_COMPUTE,
    // detail: the kernel. stack: its launch.
    TP_CAUSE_COMMUNICATION,
    // detail: the direction and the host's memory. stack: the call, or if inferred the next launch.
    TP_CAUSE_COPY,
    // stack: the sampled code. other: the wait before it, if any. If inferred, the launches after and before
    // the gap.
    TP_CAUSE_HOST_CODE,
    // A wait drained the queue. detail and stack: its call. other: the code after it, if known. If inferred
    // from a copy to the host, stack is the launch before that copy.
    TP_CAUSE_WAIT,
    // Short gaps before launches. stack: the user's line that launches.
    TP_CAUSE_LAUNCH_RATE,
    // The work was launched and had not started. stack: its launch, or none for the usual gap between two
    // kernels.
    TP_CAUSE_LAUNCH_LATENCY,
    // detail: who compiled or loaded. stack: where. If inferred, the time before a load is taken for its
    // compilation.
    TP_CAUSE_LOADING,
    // detail and stack: the call that allocates or frees.
    TP_CAUSE_ALLOCATOR,
    // stack: the sampled code.
    TP_CAUSE_GARBAGE_COLLECTION,
    // stack: the code that waits for the GIL. other: the code that holds it. detail: that thread's name.
    TP_CAUSE_GIL,
    // It has none of the three.
    TP_CAUSE_OWN,
};

// Each moment of a job is in one of these.
enum tp_part {
    TP_PART_OTHER,
    TP_PART_START_UP,
    TP_PART_STEPS,
    TP_PART_EVALUATION,
    TP_PART_CHECKPOINT,
    TP_PART_NO_WORK,
    TP_PART_STALL,
    TP_PART_SHUT_DOWN,
};

enum {
    TP_PARTS = TP_PART_SHUT_DOWN + 1,
    TP_STAGES = TP_STAGE_AUTOTUNING + 1,
    TP_MODEL_PHASES = TP_PHASE_OPTIMIZER + 1,
    TP_ENTRIES = TP_ENTRY_OWN + 1,
    TP_CAUSES = TP_CAUSE_OWN + 1,
};

// As JSON and metrics have them.
extern const char *const tp_model_phase_names[TP_MODEL_PHASES];
extern const char *const tp_part_names[TP_PARTS];
extern const char *const tp_entry_names[TP_ENTRIES];
extern const char *const tp_cause_names[TP_CAUSES];

// Stands for the names, stacks or ranges that found no room in a table.
#define TP_OVERFLOW_NAME "(other)"

// Every member is one word, so a key has no padding and compares by its bytes. Pointers are from one
// tp_names. A member is 0 where it was not observed, does not apply or was grouped away.
struct tp_key {
    // The demangled name of a kernel, or a graph's.
    const char *kernel;
    // How it was compiled: num_warps, constexprs by their own names, registers, hash and so on.
    const struct tp_facts *build;
    // grid, block, dynamic_shared_bytes, and each tensor by its parameter's name.
    const struct tp_facts *shape;
    // The scalar arguments that never varied.
    const struct tp_facts *scalars;
    // The Python stack of a launch or replay, else the native one, or nested NVTX ranges. For an operator of
    // the backward pass, the stack of the forward operator.
    const struct tp_call *stack;
    // An enum tp_stage.
    uint64_t stage;
    // The kind of step, such as "decode". Kernel runs have one only in steady steps.
    const char *step_kind;
    // It is no part of the main loop: its kind runs beside that, or it was launched outside the steps.
    uint64_t beside;

    // An enum tp_model_phase.
    uint64_t phase;
    // The innermost module: function is its whole path, file its class, and caller the module around it.
    // The outermost is always a root, which has its class in place of a path.
    const struct tp_call *module;
    // The program's own scopes, as in "Optimizer.step#AdamW.step" or "outer > inner".
    const char *scope;
    // The operator that the program called, such as "aten::linear". In the backward pass, the forward one.
    const char *outer;
    // The innermost operator, which launched the kernel: "aten::mm", or if fused "aten::add+aten::mul".
    const char *op;
    // That operator's tensors by position, such as "1" = "bfloat16[1024,32000]:stride[1,1024]".
    const struct tp_facts *inputs;
    // For a fused kernel, the model's lines that it came from: "FILE:LINE in FUNCTION" = the line's text.
    const struct tp_facts *lines;
    // An enum tp_work_kind. Queries derive it from the operators and the kernel.
    uint64_t work_kind;
    // The kernel's number from 1 among those that a comparison follows from run to run. Never stored.
    uint64_t track;

    // An enum tp_cause, which explains the next two.
    uint64_t cause;
    const char *detail;
    const struct tp_call *other;
    // What a well-known library was doing in the sampled code, or in the code after a wait.
    const char *activity;
    // The cause or its line was concluded from launches, copies and loads, and not observed on the host.
    uint64_t inferred;
    // Of a wait: the code after it was not sampled, and other is the launch that this code led to.
    uint64_t other_is_launch;
    // Of a wait: the gap was so short that the wait answers for all of it, whatever code ran.
    uint64_t brief;

    // An enum tp_part.
    uint64_t part;
    // As Device.index.
    uint64_t device;
    // The size of steps, as classes (profile/load.h). blocks are the thread blocks of all their kernels, and
    // stand in where no mark gives the others.
    uint64_t requests;
    uint64_t samples;
    uint64_t tokens;
    uint64_t blocks;
    // In TP_PACED_ROWS, where steps begin at a launch: the coarse class of the next step's blocks.
    uint64_t next_blocks;
    // 1 more than the id of the first graph that they replayed, or TP_SEVERAL_GRAPHS.
    uint64_t graph;
    // A window slowed them, so they count towards the ledger and not towards the step time.
    uint64_t slowed;
    // A hash of two launches that follow each other: their kernels, and the functions that made them.
    uint64_t pause;
    // Of a single step: its number from 0, warm-up included, and its start since Totals.first_run_ns.
    // That of a single launch or stall is since Header.start_ns.
    uint64_t step;
    uint64_t start_ns;
};

// The first three are interned names.
enum tp_dimension_type {
    TP_TEXT,
    TP_CALL,
    TP_FACTS,
    TP_NUMBER,
    TP_CHOICE,
};

struct tp_dimension {
    // What summaries know it by. It never changes, and is never used again.
    uint32_t tag;
    enum tp_dimension_type type;
    // How many values a choice has, and whether its 0 can stand for those of a later release.
    uint32_t choices;
    bool has_unknown;
};

enum {
    TP_DIMENSIONS = sizeof(struct tp_key) / sizeof(uint64_t),
    // Of the entry, which a summary stores beside the cause.
    TP_ENTRY_TAG = 1,
};

// In the order of the key's members.
extern const struct tp_dimension tp_dimensions[TP_DIMENSIONS];

#define TP_DIMENSION(member) (offsetof(struct tp_key, member) / sizeof(uint64_t))
// A set of dimensions, as in TP_BY(kernel) | TP_BY(stack).
#define TP_BY(member) (UINT64_C(1) << TP_DIMENSION(member))
#define TP_BY_ALL UINT64_MAX
#define TP_BY_KIND (TP_BY(step_kind) | TP_BY(beside))

// For code that treats all dimensions alike.
union tp_key_parts {
    struct tp_key key;
    union tp_key_part {
        const char *text;
        const struct tp_call *call;
        const struct tp_facts *facts;
        uint64_t number;
    } parts[TP_DIMENSIONS];
};

static inline const struct tp_call *tp_overflow_call(struct tp_names *names)
{
    return tp_names_call(names, (struct tp_call){.function = tp_names_text(names, TP_OVERFLOW_NAME)});
}

// kind is from the key's names. NULL stands for all kinds of the main loop.
static inline bool tp_is_of_kind(const struct tp_key *key, const char *kind)
{
    return kind ? key->step_kind == kind : !key->beside;
}

// With the dimensions outside that set cleared.
struct tp_key tp_key_by(const struct tp_key *key, uint64_t dimensions);
// The same key with pointers from names.
struct tp_key tp_key_copy(struct tp_names *names, const struct tp_key *key);
// Orders by content, as strcmp does.
int tp_key_order(const struct tp_key *a, const struct tp_key *b);

enum tp_entry tp_entry_of(enum tp_cause cause);
// The cause that stands for all of an entry.
enum tp_cause tp_cause_of(enum tp_entry entry);

// Whether it takes samples of Python to see that cause.
static inline bool tp_is_sampled_cause(enum tp_cause cause)
{
    return cause == TP_CAUSE_HOST_CODE || cause == TP_CAUSE_GARBAGE_COLLECTION || cause == TP_CAUSE_GIL;
}
