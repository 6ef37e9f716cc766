#include "agent/driver/habits.h"

#include "agent/context/nvtx/autograd.h"

static struct {
    _Atomic unsigned seen;
    // As tp_habits.replayer. Autograd's threads are in neither.
    _Atomic uint32_t launcher, replayer;
    atomic_bool backward_replays;
    _Atomic uint32_t last_launcher;
    _Atomic uint64_t launcher_changed_ns;
} habits;

void tp_note_habit(enum tp_habit habit)
{
    if (!(tp_load_relaxed(&habits.seen) & habit))
        atomic_fetch_or(&habits.seen, habit);
}

static void add_thread(_Atomic uint32_t *threads, uint32_t id)
{
    uint32_t known = tp_load_relaxed(threads);
    if (known != id && known != TP_SEVERAL_THREADS &&
        (known || !atomic_compare_exchange_strong(threads, &known, id)))
        atomic_store(threads, TP_SEVERAL_THREADS);
}

void tp_note_launcher(struct tp_thread *thread, bool replays)
{
    if (tp_backward_pass(thread) != TP_NO_BACKWARD_PASS) {
        if (replays)
            atomic_store(&habits.backward_replays, true);
        return;
    }
    if (tp_load_relaxed(&habits.last_launcher) != thread->id &&
        atomic_exchange(&habits.last_launcher, thread->id))
        atomic_store(&habits.launcher_changed_ns, tp_now());
    add_thread(&habits.launcher, thread->id);
    if (replays)
        add_thread(&habits.replayer, thread->id);
}

bool tp_may_be_the_launcher(const struct tp_thread *thread)
{
    uint32_t launcher = tp_load_relaxed(&habits.last_launcher);
    return !launcher || launcher == thread->id;
}

struct tp_habits tp_habits(void)
{
    // Any thread that launches may be the one that asks for the backward pass.
    uint32_t replayer =
        atomic_load(atomic_load(&habits.backward_replays) ? &habits.launcher : &habits.replayer);
    return (struct tp_habits){atomic_load(&habits.seen), replayer, atomic_load(&habits.launcher_changed_ns)};
}
