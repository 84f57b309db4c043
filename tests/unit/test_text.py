from plugins.module_utils.text import table


def test_a_table_cell_cannot_fake_a_line_or_move_the_cursor():
    assert table(["A", "B"], [["x\ny\x1b[2J", None]]) == ["A        B", "x y [2J  -"]
