#include "agent/sources/host/codes.h"

#include "proto/hash.h"

#include <stdalign.h>
#include <stdlib.h>

#define MAX_TRUST (100 * TP_MILLISECOND)

enum {
    AGE_OVER_TRUST = 8,
    MAX_CACHED_BYTES = 4 << 20,
    MAX_LINE_TABLE_BYTES = 1 << 20,
    // Reaches an object's type and length, and a str's flags. No str or bytes object is shorter.
    OBJECT_HEADER_BYTES = 40,
    MAX_CODE_HEADER_BYTES = 256,
    CHECKS_IN_A_CALL = 32,
};

enum part {
    PART_HEADER,
    PART_NAME,
    PART_FILE,
    PART_LINE_TABLE,
};

// A multiple of 8 that covers every field read here.
static size_t code_header_bytes(void)
{
    return tp_max(tp_py.layout.code_line_table + sizeof(void *), tp_py.layout.code_instructions);
}

static uint32_t version_of(const PyObject *header)
{
    return tp_py.layout.code_version ? tp_py_u32_at(header, tp_py.layout.code_version) : 0;
}

static size_t size_of_parts(const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

// copy holds the telling parts, end to end. Much of the header changes, such as the reference count.
static uint64_t fingerprint(const uint8_t *copy, size_t size)
{
    alignas(void *) uint8_t aligned[MAX_CODE_HEADER_BYTES];
    const PyObject *header = memcpy(aligned, copy, code_header_bytes());
    const uintptr_t fields[] = {
        (uintptr_t)tp_py_type(header),
        (uintptr_t)tp_py_pointer_at(header, tp_py.layout.code_name),
        (uintptr_t)tp_py_pointer_at(header, tp_py.layout.code_file),
        (uintptr_t)tp_py_pointer_at(header, tp_py.layout.code_line_table),
        tp_py_u32_at(header, tp_py.layout.code_first_line),
        version_of(header),
    };
    return tp_mix(XXH3_64bits(fields, sizeof fields),
                  XXH3_64bits(copy + code_header_bytes(), size - code_header_bytes()));
}

// Where the characters of the str at address lie, with the one after them, which shows a longer text.
static struct iovec text_part(const char *address, const PyObject *header, struct tp_py_text *text)
{
    *text = tp_py_type(header) == tp_py.PyUnicode_Type ? tp_py_text_of(header) : (struct tp_py_text){0};
    text->length = text->width == 1 || text->width == 2 || text->width == 4
                       ? tp_min(text->length, TP_PY_MAX_TEXT_CHARACTERS)
                       : 0;
    if (!text->length)
        return (struct iovec){0};
    return (struct iovec){(char *)address + ((const char *)text->data - (const char *)header),
                          (text->length + 1) * text->width};
}

// Fills in the header, where the parts lie, and the texts but for their data.
static bool locate_parts(const PyObject *address, uint8_t header[MAX_CODE_HEADER_BYTES],
                         struct iovec parts[TP_CODE_PARTS], struct tp_py_text texts[TP_CODE_PARTS])
{
    parts[PART_HEADER] = (struct iovec){(void *)address, code_header_bytes()};
    if (!tp_memory_read(header, address, code_header_bytes()) ||
        tp_py_type((const PyObject *)header) != tp_py.PyCode_Type)
        return false;
    const struct iovec objects[] = {
        {tp_py_pointer_at(header, tp_py.layout.code_name), OBJECT_HEADER_BYTES},
        {tp_py_pointer_at(header, tp_py.layout.code_file), OBJECT_HEADER_BYTES},
        {tp_py_pointer_at(header, tp_py.layout.code_line_table), OBJECT_HEADER_BYTES},
    };
    // Longer than what is copied, since tp_py_text_of points behind a header.
    alignas(void *) uint8_t copies[TP_COUNT(objects) + 1][OBJECT_HEADER_BYTES];
    size_t size = TP_COUNT(objects) * OBJECT_HEADER_BYTES;
    if (tp_memory_gather(copies, size, objects, TP_COUNT(objects)) != size)
        return false;
    parts[PART_NAME] = text_part(objects[0].iov_base, (const PyObject *)copies[0], &texts[PART_NAME]);
    parts[PART_FILE] = text_part(objects[1].iov_base, (const PyObject *)copies[1], &texts[PART_FILE]);
    parts[PART_LINE_TABLE] =
        (struct iovec){(char *)objects[2].iov_base + TP_PY_BYTES_DATA,
                       tp_min(tp_py_length((const PyObject *)copies[2]), MAX_LINE_TABLE_BYTES)};
    return true;
}

static void append_name(struct tp_bytes *names, struct tp_py_text text, const uint8_t *characters)
{
    // In the copy they follow another text, so they may be misaligned.
    uint32_t aligned[TP_PY_MAX_TEXT_CHARACTERS];
    text.data = memcpy(aligned, characters, text.length * text.width);
    tp_py_append_utf8(names, text);
}

// copy holds all the parts, end to end.
static struct tp_code *new_code(const struct iovec parts[TP_CODE_PARTS], const uint8_t *copy,
                                const struct tp_bytes *names)
{
    const PyObject *header = (const PyObject *)copy;
    size_t lines_size = parts[PART_LINE_TABLE].iov_len;
    struct tp_code *code = names->failed ? NULL : malloc(sizeof *code + names->size + lines_size);
    if (!code)
        return NULL;
    *code = (struct tp_code){
        .names = code->content,
        .names_size = names->size,
        .names_hash = XXH3_64bits(names->data, names->size),
        .first_visible_offset = tp_py_first_visible_offset(header),
        .lines = {tp_py.layout.minor, tp_py_u32_at(header, tp_py.layout.code_first_line),
                  code->content + names->size, lines_size},
        .last_offset = -1,
        .telling_parts = version_of(header) ? 1 : TP_CODE_PARTS,
    };
    code->last_line = code->lines.first_line;
    memcpy(code->parts, parts, sizeof code->parts);
    code->fingerprint = fingerprint(copy, size_of_parts(parts, code->telling_parts));
    memcpy(code->content, names->data, names->size);
    memcpy(code->content + names->size, copy + size_of_parts(parts, PART_LINE_TABLE), lines_size);
    code->is_relay = tp_py_lines_are_a_relays(code->content + names->size, lines_size);
    return code;
}

static size_t bytes_of(const struct tp_code *code)
{
    return sizeof *code + code->names_size + code->lines.size;
}

static struct tp_code *copy_code(struct tp_codes *codes, const PyObject *address, uint64_t now_ns)
{
    struct iovec parts[TP_CODE_PARTS];
    struct tp_py_text texts[TP_CODE_PARTS];
    alignas(void *) uint8_t header[MAX_CODE_HEADER_BYTES];
    if (!locate_parts(address, header, parts, texts))
        return NULL;
    size_t size = size_of_parts(parts, TP_CODE_PARTS);
    tp_bytes_clear(&codes->scratch);
    uint8_t *copy = tp_bytes_extend(&codes->scratch, size);
    // If other code has taken the address meanwhile, the parts are not its own.
    if (!copy || tp_memory_gather(copy, size, parts, TP_CODE_PARTS) != size ||
        fingerprint(copy, code_header_bytes()) != fingerprint(header, code_header_bytes()))
        return NULL;
    struct tp_bytes names = {0};
    append_name(&names, texts[PART_NAME], copy + size_of_parts(parts, PART_NAME));
    append_name(&names, texts[PART_FILE], copy + size_of_parts(parts, PART_FILE));
    struct tp_code *code = new_code(parts, copy, &names);
    tp_bytes_free(&names);
    if (!code || !tp_hash_table_put(&codes->by_address, (uintptr_t)address, code)) {
        free(code);
        return NULL;
    }
    code->first_seen_ns = code->trusted_until_ns = now_ns;
    codes->bytes += bytes_of(code);
    codes->copies++;
    return code;
}

// Forgets each of these that has changed. What lies behind an unreadable one is forgotten too, and so copied
// anew.
static void check(struct tp_codes *codes, struct tp_code *const *due, size_t count)
{
    struct iovec pieces[CHECKS_IN_A_CALL * TP_CODE_PARTS];
    size_t piece_count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < due[i]->telling_parts; part++)
            pieces[piece_count++] = due[i]->parts[part];
    size_t wanted = size_of_parts(pieces, piece_count);
    tp_bytes_clear(&codes->scratch);
    uint8_t *copy = tp_bytes_extend(&codes->scratch, wanted);
    size_t copied = copy ? tp_memory_gather(copy, wanted, pieces, piece_count) : 0;
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        size = size_of_parts(due[i]->parts, due[i]->telling_parts);
        if (copy && at + size <= copied && fingerprint(copy + at, size) == due[i]->fingerprint)
            continue;
        codes->bytes -= bytes_of(due[i]);
        free(tp_hash_table_remove(&codes->by_address, (uintptr_t)due[i]->parts[PART_HEADER].iov_base));
    }
}

static void check_those_due(struct tp_codes *codes, const struct tp_frame_chain *chain, uint64_t now_ns)
{
    struct tp_code *due[CHECKS_IN_A_CALL];
    size_t count = 0;
    for (size_t i = 0; i < chain->depth; i++) {
        struct tp_code *code = tp_hash_table_get(&codes->by_address, (uintptr_t)chain->frames[i].code);
        if (code && code->trusted_until_ns < now_ns) {
            // At once, so that a recursive function is listed only once.
            code->trusted_until_ns =
                now_ns + tp_min((now_ns - code->first_seen_ns) / AGE_OVER_TRUST, MAX_TRUST);
            due[count++] = code;
        }
        if (count == CHECKS_IN_A_CALL || (count && i + 1 == chain->depth)) {
            check(codes, due, count);
            count = 0;
        }
    }
}

size_t tp_codes_find(struct tp_codes *codes, const struct tp_frame_chain *chain, uint64_t now_ns,
                     struct tp_code *found[TP_PY_MAX_DEPTH])
{
    if (codes->bytes > MAX_CACHED_BYTES) {
        tp_hash_table_clear(&codes->by_address, free);
        codes->bytes = 0;
    }
    check_those_due(codes, chain, now_ns);
    for (size_t i = chain->depth; i-- > 0;) {
        found[i] = tp_hash_table_get(&codes->by_address, (uintptr_t)chain->frames[i].code);
        if (!found[i] && !(found[i] = copy_code(codes, chain->frames[i].code, now_ns)))
            return i + 1;
    }
    return 0;
}

uint32_t tp_code_line(struct tp_code *code, int offset)
{
    if (offset != code->last_offset) {
        code->last_offset = offset;
        code->last_line = tp_line_at(&code->lines, offset);
    }
    return code->last_line;
}
