"""Searches of recorded spaces, which are made up here."""

import itertools

import pytest


def table(scale=1.0, best=24):
    lines = ["block,unroll,layout,time_ms,status"]
    for block, unroll, layout in itertools.product(range(4, 68, 4), range(1, 9), ("row", "col")):
        time = scale * (1 + abs(block - best) / 16 + abs(unroll - 3) / 4 + (layout == "row"))
        if block * unroll <= 384:
            outcome = ",compile_failed" if block * unroll > 256 else f"{time},ok"
            lines.append(f"{block},{unroll},{layout},{outcome}")
    return "\n".join(lines) + "\n"


@pytest.fixture(autouse=True)
def space(cli):
    cli.write("a.csv", table())


def test_the_default_strategy_finds_the_optimum_and_repeats_itself(cli):
    result = cli.json("replay", "a.csv", "--trials", 40, "--seed", 1)
    assert (result["best_ms"], result["trials"], result["score"]) == (1, 40, 1)
    assert result["options"] == {"block": 24, "layout": "col", "unroll": 3}
    assert cli.json("replay", "a.csv", "--trials", 40, "--seed", 1) == result
    assert "scores 1.000" in cli.run("replay", "a.csv", "--in-flight", 8).stdout


def test_an_exhaustive_search_sees_every_row_once(cli):
    result = cli.json("replay", "a.csv", "--trials", 9999, "--strategy", "exhaustive")
    assert result["trials"] == len(table().splitlines()) - 1
    assert result["failed"] == table().count("compile_failed")


def test_another_devices_results_give_a_head_start(cli):
    cli.write("b.csv", table(scale=7, best=28))
    assert cli.json("replay", "a.csv", "--trials", 1, "--seed-from", "b.csv")["best_ms"] == 1.25
    cli.write("c.csv", "tile,time_ms\n1,2\n")
    assert "nothing in common" in cli.refusal("replay", "a.csv", "--seed-from", "c.csv")


def test_a_table_as_a_spreadsheet_saves_it_is_the_same(cli):
    rows = [[f'"{cell}"' for cell in line.split(",")] for line in table().splitlines()]
    cli.write("b.csv", "\ufeff" + "\r\n".join("; ".join(row) for row in rows) + "\r\n;;;;\r\n")
    assert cli.json("replay", "b.csv", "--trials", 9) == cli.json("replay", "a.csv", "--trials", 9)


@pytest.mark.parametrize(
    "text",
    [
        "block;rate;time_ms\n32;0,5;1,5\n64;2,0;0,750\n",
        "block;rate;time_ms\n32,0;0,5;1,500\n64,0;2,0;0,75\n",
        "block\trate\tTime_MS\n32\t0,5\t1,5\n64\t2,0\t0,75\n",
        'block,rate,time_ms\n32,"0,5","1,5"\n64,"2,0","0,75"',
        "block,rate,time_ms,\n32,0.5,1.5,\n64,2.0,0.75,\n",
        "block,rate,time_ms\n32,0.5,1.5,,\n64,2.0,0.75,\n",
        "sep=;\n;block;rate;time_ms\n;32;0.5;1.5\n\n;64;2.0;0.75\n",
        'Runs; "A100", in time_ms\n\nblock,rate,time_ms\n32,0.5,1.5\n64,2.0,0.75\n',
        'block,rate,time_ms,status\n32,0.5,1.5,"two\nlines, ""quoted"""\n64,2.0,0.75,\n',
    ],
)
def test_decimal_commas_titles_and_empty_columns_change_nothing(cli, text):
    cli.write("a.csv", "block,rate,time_ms\n32,0.5,1.5\n64,2.0,0.75\n")
    cli.write("b.csv", text)
    assert cli.json("replay", "b.csv") == cli.json("replay", "a.csv")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("x,time\n1,2", "line 1: the header has no column 'time_ms'"),
        (",x,time_ms\n0,1,2", "line 2: a column has no name"),
        ("x,time_ms\n1,2,5", "line 2: a column has no name, but has '5'"),
        ('x,time_ms\n1,"1,500"\n2,900', "'1,500' could mark decimals or thousands"),
        ("x;time_ms\n1;1.500\n2;0,5", "line 3: the times have both a point"),
        ('x,time_ms\n1,2\n"3,4', "line 3: a quotation mark is not closed"),
        ("x,time_ms\n1,2\n\n3", "line 4: it has 1 cells"),
        ("x,time_ms\n1,fast", "line 2: 'fast' is not a time"),
        ("x,time_ms\n1,0", "line 2: '0' is not a time"),
        ("x,time_ms\n1,2\n1,3", "two rows for x=1"),
        ("x,time_ms\n1,", "no row with a time"),
        ("", "no row with a time"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(cli, text, complaint):
    cli.write("b.csv", text)
    assert complaint in cli.refusal("replay", "b.csv")
