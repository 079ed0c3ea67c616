import numpy as np
import pytest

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
