#include "agent/context/python/versions.h"

#include "agent/context/python/objects.h"
#include "agent/core/program_settings.h"

static const char *const packages[] = {
    "torch",        "triton",
    "jax",          "jaxlib",
    "transformers", "diffusers",
    "accelerate",   "deepspeed",
    "lightning",    "pytorch_lightning",
    "flash_attn",   "transformer_engine",
    "vllm",         "sglang",
    "tensorrt_llm",
};

static struct {
    PyObject *name;
    bool is_sent;
} states[TP_COUNT(packages)];

void tp_send_package_versions(void)
{
    for (size_t i = 0; i < TP_COUNT(packages) && !tp_py.PyErr_Occurred(); i++) {
        if (!states[i].name)
            states[i].name = tp_py_unless_failed(tp_py.PyUnicode_InternFromString(packages[i]));
        PyObject *module = states[i].is_sent ? NULL : tp_py_loaded_module(states[i].name);
        // Not getattr, with which a lazy module would import.
        PyObject *names = module ? tp_py.PyModule_GetDict(module) : NULL;
        const char *version = names ? tp_py_utf8(tp_py.PyDict_GetItemString(names, "__version__")) : NULL;
        if (version && *version)
            states[i].is_sent = tp_send_setting(tp_now(), packages[i], version);
    }
}
