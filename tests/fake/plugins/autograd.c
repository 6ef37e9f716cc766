// What the agent needs of libtorch to recognise a backward pass.
#include <pthread.h>

int current_graph_task(void) __asm__("_ZN5torch8autograd25get_current_graph_task_idEv");
void run_graph_task(int id);

static _Thread_local int task = -1;

int current_graph_task(void)
{
    return task;
}

// Makes the calling thread autograd's.
void run_graph_task(int id)
{
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    task = id;
}
