#include "agent/sources/host/thread_names.h"

#include "agent/context/python/main_thread.h"
#include "agent/core/channel/queue.h"
#include "proto/hash.h"

#include <stdalign.h>

enum {
    MAX_NAME_CHARACTERS = 128,
    // A Thread has about fifteen, and its name is among the first.
    SEARCHED_ATTRIBUTES = 32,
    STRING_HEADER_BYTES = 40,
    // Offsets that all supported versions of CPython share.
    OBJECT_TYPE = 8,
    TYPE_BASIC_SIZE = 32,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    // From 3.11, these lie before an object.
    MANAGED_DICT = -24,
    MANAGED_VALUES = -32,
};

// Without values, they lie beside the keys.
struct attributes {
    const char *keys;
    const char *values;
};

// Where the keys lie. A value follows its key.
struct entries {
    const char *first_key;
    size_t words_each;
    size_t count;
};

// Appends the text of a str with its NUL. False for another object, and for a longer text.
static bool read_text(struct tp_bytes *out, const char *address)
{
    // Longer than what is copied, since tp_py_text_of points behind a header.
    alignas(void *) char bytes[2 * STRING_HEADER_BYTES];
    const PyObject *header = (const PyObject *)bytes;
    if (!tp_memory_read(bytes, address, STRING_HEADER_BYTES) || tp_py_type(header) != tp_py.PyUnicode_Type)
        return false;
    struct tp_py_text text = tp_py_text_of(header);
    uint32_t characters[MAX_NAME_CHARACTERS];
    if (!text.length || text.length > MAX_NAME_CHARACTERS || !text.width || text.width > sizeof *characters ||
        !tp_memory_read(characters, address + ((const char *)text.data - bytes), text.length * text.width))
        return false;
    text.data = characters;
    tp_py_append_utf8(out, text);
    return !out->failed;
}

static struct attributes attributes_of(const char *object)
{
    unsigned minor = tp_py.layout.minor;
    const char *type = tp_memory_pointer_at(object, OBJECT_TYPE);
    const char *dict = tp_memory_pointer_at(
        object, minor == 10 ? (ptrdiff_t)tp_memory_pointer_at(type, TP_PY_TYPE_DICT_OFFSET) : MANAGED_DICT);
    if (minor == 10 || (dict && (uintptr_t)dict % 2 == 0))
        return (struct attributes){tp_memory_pointer_at(dict, DICT_KEYS),
                                   tp_memory_pointer_at(dict, DICT_VALUES)};
    // An object has no dict until someone asks for it.
    const char *values = minor == 11   ? tp_memory_pointer_at(object, MANAGED_VALUES)
                         : minor == 12 ? (const char *)((uintptr_t)dict + 1)
                                       : object + (size_t)tp_memory_pointer_at(type, TYPE_BASIC_SIZE);
    return (struct attributes){values ? tp_memory_pointer_at(type, tp_py.layout.type_shared_keys) : NULL,
                               values};
}

static struct entries entries_of(const char *keys)
{
    // The keys' header, which their hash table follows. That of 3.10 has one more word.
    union {
        struct {
            size_t references, slots, lookup, usable, count;
        } old;
        struct {
            size_t references;
            uint8_t log2_slots, log2_table_bytes, are_all_text;
            size_t usable, count;
        } new;
    } header;
    if (!tp_memory_read(&header, keys, sizeof header))
        return (struct entries){0};
    // An entry begins with a hash, unless it is known to be that of a str.
    if (tp_py.layout.minor == 10)
        return (struct entries){keys + sizeof header.old + header.old.slots + sizeof(size_t), 3,
                                header.old.slots <= UINT8_MAX ? header.old.count : 0};
    return (struct entries){keys + sizeof header.new + (1U << header.new.log2_table_bytes % 32), 2,
                            header.new.are_all_text ? header.new.count : 0};
}

static bool is_name_key(const char *key, struct tp_bytes *scratch)
{
    // Names of attributes are interned, and threading's code keeps this one alive.
    static const char *known;
    if (known)
        return key == known;
    tp_bytes_clear(scratch);
    known = read_text(scratch, key) && strcmp((const char *)scratch->data, "_name") == 0 ? key : NULL;
    return known != NULL;
}

static const char *name_of(const char *thread, struct tp_bytes *scratch)
{
    struct attributes attributes = attributes_of(thread);
    struct entries entries = entries_of(attributes.keys);
    size_t count = tp_min(entries.count, SEARCHED_ATTRIBUTES);
    const char *words[3 * SEARCHED_ATTRIBUTES];
    if (!count ||
        !tp_memory_read((void *)words, entries.first_key, count * entries.words_each * sizeof *words))
        return NULL;
    // From 3.13, a word of counts precedes the values.
    size_t first_value = tp_py.layout.minor >= 13;
    for (size_t i = 0; i < count; i++)
        if (is_name_key(words[i * entries.words_each], scratch))
            return attributes.values ? tp_memory_pointer_at(attributes.values,
                                                            (ptrdiff_t)((first_value + i) * sizeof *words))
                                     : words[i * entries.words_each + 1];
    return NULL;
}

uint64_t tp_read_thread_name(struct tp_stack_reader *reader, const char *state)
{
    const void *frame = tp_outermost_frame(reader, "_bootstrap", "/threading.py");
    const PyObject *thread =
        frame ? tp_py_untagged(tp_memory_pointer_at(frame, tp_py.layout.frame_locals))
              : tp_main_thread_object((pthread_t)tp_memory_pointer_at(state, tp_py.layout.state_thread));
    struct tp_bytes *message = &reader->message;
    const char *name = thread ? name_of((const char *)thread, message) : NULL;
    tp_bytes_clear(message);
    tp_bytes_append(message, &(struct tp_range_message){0}, sizeof(struct tp_range_message));
    tp_bytes_append_text(message, "");
    return name && read_text(message, name)
               ? tp_define_once(TP_MESSAGE_RANGE, XXH3_64bits(message->data, message->size), message)
               : 0;
}
