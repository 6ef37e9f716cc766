#include "agent/sources/host/line_table.h"

enum {
    INSTRUCTION_BYTES = 2,
    NO_LINE_IN_3_10 = -128,
    // From 3.11, an entry's first byte has this bit, a form in the next four and a length in the last three.
    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10,
    FORM_TWO_LINES_ON = 12,
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    VARINT_CONTINUES = 0x40,
};

// Pairs of bytes: how much code, and how far the line moves.
static uint32_t line_in_3_10(const struct tp_line_table *table, int64_t offset)
{
    uint32_t line = table->first_line;
    for (size_t at = 0; at + 1 < table->size; at += 2) {
        int move = table->bytes[at + 1] - (table->bytes[at + 1] & 0x80 ? 256 : 0);
        line += move == NO_LINE_IN_3_10 ? 0 : (uint32_t)move;
        if ((offset -= table->bytes[at]) < 0)
            return line;
    }
    return 0;
}

// Six bits a byte, lowest first. The lowest bit of all is the sign.
static uint32_t signed_varint(const struct tp_line_table *table, size_t at)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < table->size && shift < 32; at++, shift += 6) {
        value |= (uint32_t)(table->bytes[at] & (VARINT_CONTINUES - 1)) << shift;
        if (!(table->bytes[at] & VARINT_CONTINUES))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_from_3_11(const struct tp_line_table *table, int64_t offset)
{
    uint32_t line = table->first_line;
    for (size_t at = 0; at < table->size; at++) {
        if (!(table->bytes[at] & ENTRY_START))
            continue;
        unsigned form = table->bytes[at] >> 3 & 15;
        if (form >= FORM_SAME_LINE && form <= FORM_TWO_LINES_ON)
            line += form - FORM_SAME_LINE;
        else if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(table, at + 1);
        if ((offset -= ((table->bytes[at] & 7) + 1) * INSTRUCTION_BYTES) < 0)
            return line;
    }
    return 0;
}

uint32_t tp_line_at(const struct tp_line_table *table, int offset)
{
    if (offset < 0)
        return table->first_line;
    return table->minor == 10 ? line_in_3_10(table, offset) : line_from_3_11(table, offset);
}
