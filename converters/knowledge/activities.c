#include "converters/knowledge/activities.h"

#include "common/glob.h"

#define LOADER "/torch/utils/data/dataloader.py"
#define KEEP_WORKERS "Keep them with persistent_workers=True."
#define SAVING TP_SAVING, "Save less often, or from a copy on another thread."
#define LOGGING "logging", "Log less often, or from another thread."
#define FEWER_SHAPES "Keep shapes and constants the same, or pad to a few sizes."

static const struct tp_library_activity activities[] = {
    {TP_ACTIVITY_IN_PYTHON, LOADER, "_shutdown_workers", "stopping the data loader's workers", KEEP_WORKERS},
    {TP_ACTIVITY_IN_PYTHON, LOADER, "_get_iterator", "starting the data loader's workers", KEEP_WORKERS},
    {TP_ACTIVITY_IN_PYTHON, LOADER, "_get_data", "waiting for the data loader's workers",
     "Use more of them, and keep them between epochs with persistent_workers=True."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/utils/data/_utils/fetch.py", "fetch", "loading data without workers",
     "Give the data loader num_workers."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/serialization.py", "save", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/torch/distributed/checkpoint/", "*save*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/safetensors/", "save*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/orbax/", "*save*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/flax/serialization.py", "to_bytes", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/transformers/trainer.py", "_save_checkpoint", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/transformers/", "save_pretrained", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/accelerate/accelerator.py", "save_*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "lightning/", "*save_checkpoint", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/callbacks/model_checkpoint.py", "_save_*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/deepspeed/", "save_checkpoint", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/megatron/", "save_checkpoint*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/numpy/lib/", "save*", SAVING},
    {TP_ACTIVITY_IN_PYTHON, "/torch/serialization.py", "load", "loading a saved file",
     "Load it once, before the loop."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/cuda/memory.py", "empty_cache", "emptying PyTorch's cache of GPU memory",
     "Leave empty_cache() out of the loop: the next step allocates it all again."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/fx/traceback.py", "format_stack", "recording a stack for each operator",
     "Turn anomaly detection off."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/profiler/profiler.py", "*", "running torch.profiler",
     "Profile a few steps only."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/_tensor_str.py", "*", "printing a tensor",
     "Print less often: it waits for the GPU."},
    {TP_ACTIVITY_IN_PYTHON, "/torch/utils/tensorboard/", "*", LOGGING},
    {TP_ACTIVITY_IN_PYTHON, "/tensorboardX/", "*", LOGGING},
    {TP_ACTIVITY_IN_PYTHON, "/wandb/", "log*", LOGGING},
    {TP_ACTIVITY_IN_PYTHON, "/mlflow/", "log_*", LOGGING},
    {TP_ACTIVITY_IN_PYTHON, "/logging/__init__.py", "_log", LOGGING},
    {TP_ACTIVITY_IN_PYTHON, "/copy.py", "deepcopy", "deep-copying objects",
     "Copy into tensors that you keep."},
    {TP_ACTIVITY_IN_PYTHON, "/jax/_src/", "*block_until_ready", TP_JAX_WAITING,
     "Wait less often, so that the host can run ahead."},
    {TP_ACTIVITY_IN_PYTHON, "/jax/_src/array.py", "_value", TP_JAX_WAITING, NULL},
    {TP_ACTIVITY_PREPARING, "", "*time_sorted_plan*", TP_CUDNN_SEARCHING,
     "It searches for each new shape: pad to a few sizes, or turn cudnn.benchmark off."},
    {TP_ACTIVITY_NAMED, "", "", TP_TORCH_COMPILING, FEWER_SHAPES},
    {TP_ACTIVITY_NAMED, "", "", TP_JAX_COMPILING,
     "Call jax.jit once, outside the loop, and keep shapes and static arguments the same."},
    {TP_ACTIVITY_NAMED, "", "", TP_TRITON_COMPILING,
     "Pass what varies as a plain argument, and not as a constexpr."},
    {TP_ACTIVITY_NAMED, "", "", TP_CUDNN_PLANNING, FEWER_SHAPES},
    {TP_ACTIVITY_NAMED, "", "", TP_CAPTURING, "Capture each graph once, and replay it."},
    {TP_ACTIVITY_NAMED, "", "", TP_BLOCKING_LAUNCH, "Unset CUDA_LAUNCH_BLOCKING."},
};

const struct tp_library_activity *tp_activity_at(enum tp_activity_kind kind, const char *file,
                                                 const char *function)
{
    TP_EACH_IN(activity, activities, TP_COUNT(activities))
        if (activity->kind == kind && strstr(file, activity->file) &&
            tp_glob_match(activity->function, function))
            return activity;
    return NULL;
}

const char *tp_activity_of_line(const char *source)
{
    return strstr(source, ".block_until_ready()") ? TP_JAX_WAITING : NULL;
}

const char *tp_remedy_for(const char *phrase)
{
    TP_EACH_IN(activity, activities, phrase ? TP_COUNT(activities) : 0)
        if (strcmp(activity->phrase, phrase) == 0)
            return activity->remedy;
    return NULL;
}
