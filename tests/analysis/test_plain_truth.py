"""What a page or a choice says holds in the awkward cases too."""

import dataclasses
import json
import re
from decimal import Decimal

import numpy as np
import pytest

import fedvol
from fedvol import InputError
from fedvol.analysis.coalitions import Listing
from fedvol.analysis.prices import read_prices
from fedvol.render.choice import print_choice
from fedvol.render.explaining import reasons, row_summaries
from fedvol.render.figures import percent
from fedvol.render.printing import print_result
from fedvol.render.report import render
from tests.analysis.studies import quick_result, run
from tests.support import gaussian_tables, write_csv


def counts_in(path):
    return dict(re.findall(r">Rows (\w+)</th><td>(\d+)<", path.read_text("utf-8")))


def test_a_statement_counts_the_table_that_was_valued_on_every_run(fedvol_federation, tmp_path):
    tables = gaussian_tables(100, 60)
    tables["a"][:7, 0] = np.nan
    invitations = fedvol_federation.create_study(
        name="pilot", providers=[*tables], columns=["x1", "x2", "x3"], trust_coordinator=True
    )
    table, page, state = write_csv(tmp_path / "a.csv", tables["a"]), tmp_path / "p", tmp_path / "s"
    command = ["join", invitations["a"], table, "--yes", "--trust-coordinator", "--state", state]
    while True:
        fedvol.join(invitations["b"], tables["b"], wait=False, trust_coordinator=True)
        run(*command, "--no-wait")
        if [*state.glob("*/messages/blocks.bin")]:
            break
    fedvol.join(invitations["b"], tables["b"], trust_coordinator=True)
    for saved in state.glob("*/evidence.bin"):
        saved.unlink()  # the result is still to be fetched, however the rounds fell
    write_csv(table, tables["a"][:50])
    for _ in range(2):
        run(*command, "--report", page)
        assert counts_in(page) == {"read": "100", "dropped": "7", "withheld": "0", "used": "93"}
        assert "7 dropped for lack of" in page.read_text("utf-8")
        table.unlink(missing_ok=True)
    for kept in state.glob("*/rows-*.json"):
        kept.write_text('{"read": 1')
    run(*command, "--report", page)
    assert counts_in(page) == {"used": "93"}


def test_a_pick_says_when_fewer_sellers_or_none_are_better():
    tables = gaussian_tables(400, 400, 400, 400)
    for name, slope in {"a": 1, "b": 3, "c": -1, "d": 1}.items():
        tables[name][:, 2] = slope * tables[name][:, :2].sum(axis=1)
    result = quick_result(tables, utility="prediction", target="x3", judge="d")
    one, two = (result.choose(pick=1), result.choose(own="a", pick=1))
    assert (one.best.names, "Pick fewer" in " ".join(one.warnings)) == (("a",), False)
    assert (two.best.names, two.best.value) == ((), two.own_value)
    # Here every pair is worth less than a alone.
    forced = dataclasses.replace(result, _listing=Listing([0, 0.9, 0.1, 0.5, 0.1, 0.4, 0.3, 1]))
    assert 'worth more without "b"' in forced.choose(pick=2).warnings[0]
    flat = quick_result(gaussian_tables(2, 2, 2, columns=4), min_group=1).choose(pick=1)
    assert (flat.best.value, "adds no value" in flat.warnings[0]) == (0, True)


def test_the_operators_page_says_that_it_is_not_for_providers(awkward):
    assert "shows every provider" in render(awkward.result)
    assert "shows every provider" not in render(awkward.copies["=1+1"])


def test_unmatched_cells_are_not_shown_as_no_overlap(capsys):
    tables = gaussian_tables(300, 100)
    result = fedvol.simulate(tables | {"reseller": tables["a"]}, match_cells=False)
    choice = result.choose(own="a", pick=1)
    assert choice.best.names == ("reseller",)
    assert "rows that you or another seller already have" in " ".join(choice.warnings)
    print_result(result, as_json=False)
    assert "shared" not in capsys.readouterr().out
    assert "Shared rows" not in render(result)


def test_a_sum_that_buys_nothing_is_not_blamed_on_the_data(market, capsys):
    print_choice(market.choose(prices={"a": 5, "b": 6}, spend=4), as_json=False)
    assert "Every seller costs more than the sum" in capsys.readouterr().out


def test_prices_may_name_a_removed_seller_and_use_capitals():
    result = quick_result(gaussian_tables(60, 50))
    vars(result)["removed"] = ("c",)
    choice = result.choose(prices={"A": 1, "b": 5, "C": 1}, spend=2)
    assert choice.best.names == ("a",)
    assert 'went on without: "c"' in " ".join(choice.warnings)
    with pytest.raises(InputError, match='went on without "c"'):
        result.choose(own="c")
    with pytest.raises(InputError, match='two prices for "a"'):
        result.choose(prices={"a": 1, "A": 2})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Verkäufer;Preis\r\nŠkoda;1200,5\r\nvw;7\r\n", "cp1252"),
        ("Škoda;1.200,50 €\nvw;7,00 €\n", "utf-8-sig"),
        ("Škoda;1.200,50 €\nvw;7,00 €\n", "utf-8"),
        ("Škoda;1200,50\nvw;7,0\n", "utf-8"),
        ("Make\tCost\r\nŠkoda\t1 200,50\r\nvw\t7\r\n", "utf-16"),
        ('Seller,Price (2030),,\nŠkoda, "£1,200.50",,\nbmw,,,\nvw,£7,,\n', "cp1252"),
    ],
)
def test_prices_are_read_in_any_locale(tmp_path, text, encoding):
    (path := tmp_path / "p.csv").write_bytes(text.encode(encoding))
    assert read_prices(path) == {"Škoda": Decimal("1200.50"), "vw": 7}


def test_prices_may_be_in_an_encoding_that_is_named(tmp_path):
    (path := tmp_path / "p.csv").write_bytes("Łódź,5\n".encode("cp1250"))
    assert read_prices(path, encoding="cp1250") == {"Łódź": 5}


def test_a_cause_that_points_the_other_way_is_not_given_as_the_reason():
    tables = gaussian_tables(200, 100, 100, 100, 80)
    tables["b"][:, 1] = tables["b"][:, 0]
    result = fedvol.simulate(tables, omega=0.001)
    entry = result.providers[1]
    assert entry.share < 0.8 * entry.rows / result.rows
    assert "a share below" in reasons(result, entry, row_summaries(result))[0]


def test_only_the_whole_reads_as_a_hundred_per_cent():
    shown = [percent(x, 0) for x in (0.99, 0.996, 0.9996, 0.999999, 1, 1 - 1e-15)]
    assert shown == ["99%", "99.6%", "99.96%", "99.9999%", "100%", "100%"]


def test_json_whose_providers_were_sorted_cannot_give_a_wrong_choice(market):
    values = market.to_dict()
    values["providers"].sort(key=lambda entry: entry["share"])
    with pytest.raises(InputError, match="in that order"):
        fedvol.Result.from_json(json.dumps(values))


def test_overlap_is_set_against_the_others_and_follows_the_kind_of_value():
    tables = gaussian_tables(200, 100)
    result = quick_result(tables | {"c": tables["b"]}, value="leave-one-out")
    alone, copied, _ = (reasons(result, entry, {})[0] for entry in result.providers)
    assert "(0%) with other providers, who share 100% of theirs" in alone
    assert "Nobody is missed" in copied


def test_a_statement_does_not_show_an_undefined_share_as_zero(awkward):
    copy = awkward.copies["=1+1"]
    entry = dataclasses.replace(copy.providers[0], shares_by_utility={"per-dimension": 0.0})
    (other,) = dataclasses.replace(copy, providers=(entry,)).sensitivity
    assert (other.shares, "Its share is 0, or" in other.reason) == (None, True)
