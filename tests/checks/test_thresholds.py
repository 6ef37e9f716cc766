"""thresholds.txt is complete and up to date. thresholds.py, which is run on demand, tries its rows."""

from thresholds import NO_THRESHOLD, ROOT, Row, constants, mutated, read_table

FOLDERS = ("steps", "compare", "history")


def constants_in_the_code():
    converters = ROOT / "converters"
    return {
        (str(path.relative_to(converters)), name)
        for folder in FOLDERS
        for path in (converters / folder).glob("*.[ch]")
        for name in constants(path.read_text())
    }


def test_each_constant_has_a_row():
    assert constants_in_the_code() - {row[:2] for row in read_table()} == set()


def test_each_row_names_a_constant_and_a_test_that_exist():
    rows = read_table()
    for row in rows:
        assert row.constant in constants((ROOT / "converters" / row.file).read_text()), row
    for file, name in (row.test.split("::") for row in rows if row.value != NO_THRESHOLD):
        assert f"def {name.partition('[')[0]}(" in (ROOT / "tests" / file).read_text(), name


def test_macros_and_members_of_enums_are_found_and_changed():
    source = "#define SHARE (2.0 / 3)\n#define NONE SIZE_MAX\nenum {\n    MOST = 64 << 10,\n    KIND,\n};\n"
    assert constants(source) == ["SHARE", "MOST"]
    assert mutated(source, Row("", "MOST", "1", "")) == source.replace("64 << 10", "1")
