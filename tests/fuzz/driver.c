// Usage: FUZZER SEED ROUNDS FILE...
// Runs each file, and then ROUNDS mutations of them that depend only on SEED. After a crash, the file
// last-input holds the input behind it.
#include "converters/util/memory.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutate.h"

#include <stdio.h>

static void mutate_bytes(struct tp_buffer *input)
{
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xff, '*', '[', ']', '-', '"', '\n'};
    size_t at = tp_fuzz_below(input->size);
    size_t length = 1 + tp_fuzz_below(TP_MIN(input->size - at, 16));
    uint8_t *bytes = (uint8_t *)input->data;
    // Mostly changes that keep the size, and so leave the lengths within a message true.
    switch (tp_fuzz_below(12)) {
    case 0:
        input->size = at + 1;
        break;
    case 1:
        memmove(bytes + at, bytes + tp_fuzz_below(input->size - length + 1), length);
        break;
    case 2:
        memset(bytes + at, 0xff, length);
        break;
    case 3:
    case 4:
    case 5:
        bytes[at] = edges[tp_fuzz_below(sizeof edges)];
        break;
    default:
        bytes[at] ^= (uint8_t)(1U << tp_fuzz_below(8));
    }
}

static void try_input(const struct tp_buffer *input)
{
    FILE *file = fopen("last-input", "w");
    if (!file)
        abort();
    fwrite(input->data, 1, input->size, file);
    fclose(file);
    // An exact allocation lets AddressSanitizer see a read past the end.
    uint8_t *exact = memcpy(tp_alloc(input->size, 1), input->data, input->size);
    LLVMFuzzerTestOneInput(exact, input->size);
    free(exact);
}

static void load(const char *path, struct tp_buffer *content)
{
    FILE *file = fopen(path, "r");
    if (!file)
        abort();
    content->size = 0;
    for (size_t size; (size = fread(tp_buffer_room(content, BUFSIZ), 1, BUFSIZ, file));)
        content->size += size;
    fclose(file);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return tp_usage_error("usage: %s SEED ROUNDS FILE...", argv[0]);
    tp_fuzz_seed(strtoull(argv[1], NULL, 10));
    size_t files = (size_t)argc - 3;
    size_t rounds = strtoull(argv[2], NULL, 10);
    struct tp_buffer input = {0};
    for (size_t round = 0; round < files + rounds; round++) {
        load(argv[3 + round % files], &input);
        for (size_t changes = round < files || !input.size ? 0 : 1 + tp_fuzz_below(3); changes; changes--)
            if (tp_fuzz_below(2) || !tp_fuzz_mutate_field(&input))
                mutate_bytes(&input);
        try_input(&input);
    }
    tp_buffer_release(&input);
    return 0;
}
