import time
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from scipy import constants

from groundlens_ops.detectors.values import VALUE, Kind, Relation, find_values, relate


def values(text):
    return np.array(find_values(text), VALUE)


def spans(text):
    return [text[start:end] for start, end, *_ in find_values(text)]


def pairs(table):
    """Read a table of "claimed | given" pairs, with semicolons or line ends between them."""
    entries = table.strip().replace("\n", ";").split(";")
    return [tuple(side.strip() for side in entry.split("|")) for entry in entries]


def relation(claimed, given):
    (claim,), (source,) = values(claimed)[:, None], values(given)[:, None]
    return Relation(relate(claim, source)[0])


SAME = """
    $42, 500 | $42,500; 1, 250, 000 | 1.25 million; number one | number 1; minus 5 °C | -5 °C
    50 bps | 0.5%
    1,000 | 1000; 1.000,50 | 1000.5; 1 000 000 | 1,000,000; 3.50 | 3,5; ١٩٧٤ | 1974; 07 | seven
    1,00,000 | 100000; 1.000 | 1000; 1.000.000 | 1 million; .5 | 0.5; 0,125 | 0.125; −5 | -5
    1.5 million | 1,500,000; $50k | $50,000; $1.5bn | 1.5 billion dollars; USD 20 | $20.00
    £5m | 5 million pounds; 5m | 5 metres; 5M | 5,000,000; 5 pounds | £5; 5 pounds | 5 lbs
    4999 cents | $49.99; 15 € | 15 euros; 2 lakh | 200,000; 150万 | 1.5 million; 3亿 | 300 million
    -$5 | $-5; 1,5 Millionen | 1,500,000; 3 millones de dólares | $3 million; 35 percent | 35%
    thirty days | 30 days; 2 weeks | 14 days; 14 working days | 14 days; 30-day | 30 days
    half an hour | 30 minutes; a dozen | 12; two dozen | 24; twice | 2; 1 1/2 cups | 1.5 cups
    ½ tsp | 1/2 teaspoon; two and a half hours | 150 min; an hour and a half | 90 minutes
    two hundred and five | 205; twenty-one | 21; half a million | 500,000; one year | 12 months
    within a week | 7 days; two million | 2,000,000; einundzwanzig Tage | 3 weeks
    treinta y dos | 32; quatre-vingt-dix | 90; the third | 3rd; twenty-first | 21st; 第3 | 3rd
    three quarters of them | 75%; 212°F | 100 °C; 350 degrees F | 350°F; 1.5 km | 1500 m
    2027-03-05 | March 5, 2027; March 5 | 2027-03-05; 01.09.2027 | 1 September 2027
    01.09.2027 | January 9, 2027; 5th of March | Mar. 5; 2027年3月5日 | 5. März 2027
    5 de marzo de 2027 | 3/5/27; 5 مارس 2027 | 2027/03/05; the 1990s | the '90s; 2000 | 2,000
    17:00 | 5 pm; 21:0 | 9:00 PM; 5:30 | 5.30 p.m.; noon | 12 pm; 0:0 | midnight; 17 Uhr | 5pm
    A-1042 | a1042; COVID-19 | Covid19; v1.2.3 | 1.2.3; (805) 555-0142 | 805.555.0142
    +1 805 555 0142 | 805-555-0142; +44 20 7946 0958 | 020 7946 0958
    a hundred and ten | 110; two point five | 2.5; five pm | 17:00; 三十天 | 30 days; Q3 | the third
    两百五十万 | 2.5 million; 百分之三十 | 30%; 一万二千个 | 12,000; 40.000 | 40,000; only one | 1
    version 2.1 | v2.1; 1980ern | 1980s; may 5th | 5 May; 22،338،618 | 22338618
    March 5,2027 | 5 Mar; A-10s | A-10; 4Q | Q4; twice | doubled
"""
NEAR = """
    1.5 million | 1,487,000; over 200 | 214; about 200 | 214; nearly $50 | $49; under 5 kg | 4.6 kg
    3.14 | 3.14159; 1,500 | 1,487; 10 miles | 16 km; 350°F | 175°C; 1 month | 30 days; $20 | 20
    30 | 30 days; $1.5 million | 1.5; $1.5 million | 1487000; 0.35 | 35%; 35% | 0.35; 3rd | 3
    2027 | March 5, 2027; the 5th | 2027-03-05; March 2027 | 2027-03-05; the 1990s | 1994
    two-thirds | 66%; 1 GB | 1024 MB; order 1042 | A-1042
"""
MISSTATED = """
    $1.5 billion | $1.5 million; 30 months | 30 days; $3 | 3%; 15 euros | $15; 5 am | 5 pm
    two million | 2 billion; 5 mg | 5 g; 20 °C | 20 °F; 10 GB | 10 MB; 5 miles | 5 km
    CAD 5 | USD 5; 9 pm | 9:0; 50 cents | $50; $5k | $5m; 60 mph | 60 km/h
"""
OTHER = """
    $29 | $49; 90 days | 30 days; 100 | 1000; 1.5 | 15; 0.125 | 125; -5 | 5; 1234567 | 1234568
    20 | 21; 4 stars | 4.5 stars; over 200 | 190; over 200 | 5000; up to 30 days | up to 25 days
    1 year | 8 months; 2026 | 2027; March 5 | March 6; March 5, 2026 | 2027-03-05; 1994 | 1980s
    2026 | March 5, 2027; 5 pm | 17:30; A-1042 | A-1043; A-1042 | B-1042; 1.2.3 | 1.23.0
    12345678901234567890 | 12345678901234567891; $49.99 | 4899 cents
    version 3.10 | version 3.1; 40.000 | 40; two thousand five hundred | 2,600
"""
UNRELATED = "March 5, 2027 | $5; 30 days | $49; 5 pm | 5 kg; 1.2.3 | 12.3; March 5 | 2027"


@pytest.mark.parametrize(
    ("claimed", "given", "expected"),
    [
        (*pair, expected)
        for table, expected in [
            (SAME, Relation.SAME),
            (NEAR, Relation.NEAR),
            (MISSTATED, Relation.MISSTATED),
            (OTHER, Relation.OTHER),
            (UNRELATED, Relation.UNRELATED),
        ]
        for pair in pairs(table)
    ],
)
def test_two_values_are_related(claimed, given, expected):
    assert relation(claimed, given) == expected
    if expected in (Relation.SAME, Relation.MISSTATED):
        assert relation(given, claimed) == expected


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("10-15 minutes", "10 minutes; 15 minutes"),
        ("6 -8 hours", "6 hours; 8 hours"),
        ("one to two weeks", "7 days; 14 days"),
        ("$5 to $7 million", "$5,000,000; $7,000,000"),
        ("$500 to $2 million", "$500; $2,000,000"),
        ("$5-7k", "$5,000; $7,000"),
        ("between 20 and 30%", "20%; 30%"),
        ("1000 to 2000 mg", "1 g; 2 g"),
        ("rose in 2015 to 30%", "2015; 30%"),
        ("from -5 to -3 °F", "-5 °F; -3 °F"),
        ("9 to 11 pm", "21:00; 23:00"),
        ("9:00 until midnight", "09:00; 00:00"),
        ("9 to 5 pm", "09:00; 17:00"),
        ("'11:30-21:0'", "11:30 am; 9 pm"),
        ("'11:30-2:0'", "11:30 am; 2 am"),
        ("'2022-01-17 00:29:01'", "January 17, 2022; 12:29 am"),
        ("2022-01-17T10:00:00+02:00", "17 Jan 2022; 10 am"),
        ("March 5-7", "5 March; 7 March"),
        ("5 to 7 March 2027", "2027-03-05; 2027-03-07"),
        ("2019-20", "2019; 2020"),
        ("1h30m", "90 minutes; 90 minutes"),
        ("add 2.½ cup", "2; 0.5 cup"),
        ("1,2,3", "1; 2; 3"),
        ("5 € 6 €", "€5; €6"),
        ("in March 2 million came", "2,000,000"),
        ("5 may be enough to march 6 miles", "5; 6 miles"),
        ("Artikel 227 des Vertrags", "227"),
    ],
)
def test_neighbouring_values_are_read_together(text, parts):
    found, expected = values(text), values(parts)
    assert found["kind"].tolist() == expected["kind"].tolist()
    assert (relate(expected, found) == Relation.SAME).all()


def test_the_start_of_opening_hours_has_one_meaning():
    assert relate(values("11:30 pm"), values("11:30-21:0")[:1]) == Relation.MISSTATED


@pytest.mark.parametrize(
    "text",
    [
        "One of them said that no one likes this one, just one of many.",
        "You may march on. First, wait a second. Second, ask a third party.",
        "A third reviewer liked the other half of it, and pays once a month.",
        "Someone often went to the tent, with hundreds of others.",
        "这是一个十分统一的问题",
        "",
    ],
)
def test_ordinary_words_are_no_values(text):
    assert spans(text) == []


def test_a_value_covers_its_sign_currency_scale_and_unit():
    text = "İt lost -$1.5 million in about thirty working days, on a $5 day pass, COVID-19-related."
    assert spans(text) == ["-$1.5 million", "thirty working days", "$5", "COVID-19"]
    found = values(text)
    assert found["kind"].tolist() == [Kind.MONEY, Kind.DURATION, Kind.MONEY, Kind.CODE]
    assert found["hedged"].tolist() == found["spelled"].tolist() == [False, True, False, False]


def test_a_comma_and_a_space_still_separate_values():
    assert spans("100, 200, 300") == ["100", "200", "300"]
    assert spans("At $42, 500 people paid.") == ["$42", "500"]
    assert spans("10 minus 5") == ["10", "5"]


def test_a_value_ends_with_its_line():
    assert spans("$\n5\nmillion in March\n6 to\n7 days, two\nhundred") == [
        "5",
        "6",
        "7 days",
        "two",
    ]
    assert values("6 to\n7 days")["kind"].tolist() == [Kind.PLAIN, Kind.DURATION]


@pytest.mark.parametrize(
    ("unit", "size"),
    [
        ("mile", constants.mile), ("yard", constants.yard), ("inch", constants.inch),
        ("acre", constants.acre), ("lb", constants.pound), ("oz", constants.ounce),
        ("mph", constants.mph), ("knot", constants.knot), ("week", constants.week),
        ("year", constants.Julian_year), ("kcal", 1000 * constants.calorie),
        ("gallon", constants.gallon / constants.liter),
        ("fl oz", constants.fluid_ounce / constants.liter),
    ],
)  # fmt: skip
def test_units_have_the_sizes_that_scipy_gives(unit, size):
    assert values(f"3 {unit}")["amount"] == pytest.approx([3 * size])


def test_arrays_broadcast_and_may_be_empty():
    claimed, given = values("$5, 3 days"), values("72 hours, $6, 5%")
    relations = relate(claimed[:, None], given)
    assert relations.dtype == np.int8 and relations.tolist() == [[0, 1, 2], [4, 0, 0]]
    assert relate(claimed[:, None], values("")).shape == (2, 0)


@seed(0)
@given(st.integers(0, 10**12), st.sampled_from(",.\u202f '"))
def test_any_integer_equals_its_grouped_spellings(number, separator):
    assert relation(f"{number:,}".replace(",", separator), str(number)) == Relation.SAME
    assert relation(f"{number + 1}", str(number)) < Relation.NEAR


@seed(0)
@given(
    st.dates(date(1000, 1, 1), date(2999, 12, 30)),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%Y", "%Y年%m月%d日"]),
)
def test_any_date_equals_its_spellings(day, layout):
    assert relation(day.strftime(layout), day.isoformat()) == Relation.SAME
    assert relation(day.strftime(layout), str(day + timedelta(1))) == Relation.OTHER


PIECES = [
    *"0159٣½.,:/-−+()$€%'’ \nİ万三十第年月TMmsxv", "000", "12", "2027", "1/2", " to ", " and ",
    "one", "two", " a ", "half", " third", " hundred", " million", "May", " pm", " days",
    " degrees", "over ", "version ", "usd", "th", " pounds",
]  # fmt: skip


@seed(0)
@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_ordered_values_that_equal_themselves(text):
    found = values(text)
    edges = np.column_stack([found["start"], found["end"]]).ravel().tolist()
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])
    assert all(span and "\n" not in span for span in spans(text))
    with np.errstate(all="raise"):
        assert (relate(found[:, None], found).diagonal() == Relation.SAME).all()


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["9", "1,", "1.", "111 ", "1-", "a1", "two hundred ", "十", "$-"])
def test_long_runs_take_linear_time(piece):
    started = time.process_time()
    assert np.isfinite(values(piece * (100_000 // len(piece)))["amount"]).all()
    assert time.process_time() - started < 3
