"""The names of scales, units and currencies."""

from typing import NamedTuple

from groundlens_ops.detectors.values.records import ANY_CURRENCY, Kind
from groundlens_ops.detectors.values.wordlists import by_word, words


class Unit(NamedTuple):
    """A unit, whose `size` is in its kind's base unit."""

    kind: int
    size: float = 1.0
    currencies: int = ANY_CURRENCY
    # The number that stands for an amount of zero: 32 in degrees Fahrenheit.
    zero: float = 0.0

    def amount(self, number: float) -> float:
        """Return so many of this unit in the base unit."""
        return (number - self.zero) * self.size


SCALES = by_word({
    "dozen dutzend docena(s)": 12.0,
    "hundred 百": 1e2,
    "thousand k tausend tsd mil mille 千 ألف آلاف الف": 1e3,
    "万 萬": 1e4,
    "lakh(s)": 1e5,
    "million(s,en) mn mln mio mio. millón millones milhões milioni 百万 مليون ملايين": 1e6,
    "crore(s) 千万": 1e7,
    "亿 億": 1e8,
    "billion(s) bn bln milliard(e,en,s) mrd mrd. mil_millones miliardi 十亿 مليار(ات) بليون": 1e9,
    "trillion(s) tn billionen billón billones 万亿 تريليون": 1e12,
})  # fmt: skip
# These letters are scales for certain only in an amount of money.
MONEY_SCALES = {"m": 1e6, "mm": 1e6, "mil": 1e6, "b": 1e9, "t": 1e12}

_CURRENCY_CODES = words(
    "usd cad aud nzd sgd hkd mxn eur gbp jpy cny inr chf krw rub brl sek nok dkk pln zar aed"
)


def _money(codes: str) -> Unit:
    return Unit(Kind.MONEY, 1.0, sum(1 << _CURRENCY_CODES.index(code) for code in codes.split()))


_DOLLAR = _money("usd cad aud nzd sgd hkd mxn")
# These may stand before their number, as well as after it.
CURRENCY_SIGNS = {code: _money(code) for code in _CURRENCY_CODES if code != "rub"} | by_word({
    "$": _DOLLAR, "us$": _money("usd"), "c$ ca$": _money("cad"), "a$ au$": _money("aud"),
    "nz$": _money("nzd"), "s$": _money("sgd"), "hk$": _money("hkd"), "r$": _money("brl"),
    "€": _money("eur"), "£": _money("gbp"), "¥ ￥": _money("jpy cny"), "rmb": _money("cny"),
    "₹ rs rs.": _money("inr"), "₩": _money("krw"), "₽": _money("rub"),
})  # fmt: skip
_CURRENCY_NAMES = by_word({
    "dollar(s) buck(s) dólar(es) دولار": _DOLLAR,
    "us_dollar(s) u.s._dollar(s) 美元": _money("usd"),
    "canadian_dollar(s)": _money("cad"), "australian_dollar(s)": _money("aud"),
    "peso(s)": _money("mxn"), "euro(s) 欧元 يورو": _money("eur"),
    "pounds_sterling british_pounds quid 英镑": _money("gbp"), "yen 日元 円": _money("jpy"),
    "yuan 元": _money("cny"), "rupee(s)": _money("inr"), "reais": _money("brl"),
    "franc(s) swiss_francs franken": _money("chf"), "ruble(s) rouble(s)": _money("rub"),
    "kr kronor kroner": _money("sek nok dkk"), "zł zloty(s)": _money("pln"),
    "dirham(s)": _money("aed"), "cent(s) ¢ centavos céntimos pence": Unit(Kind.MONEY, 0.01),
})  # fmt: skip

_DAY, _YEAR = 86_400, 31_557_600
_INCH, _FOOT, _MILE, _POUND, _GALLON = 0.0254, 0.3048, 1609.344, 0.45359237, 3.785411784
_SIZES: dict[Kind, dict[str, float]] = {
    Kind.PERCENT: {
        "% ％ ٪ percent per_cent pct percentage(_point,_points) prozent por_ciento pour_cent "
        "بالمائة بالمئة في_المائة في_المئة": 1,
        "‰": 0.1, "basis_point(s) bps": 0.01,
    },
    Kind.DURATION: {
        "ms millisecond(s)": 1e-3, "s sec(s) second(s,e,es) sekunde(n) segundo(s) 秒 ثانية": 1,
        "min(s) minute(s,n) minuto(s) 分钟 دقيقة دقائق": 60,
        "h hr(s) hour(s) stunde(n) hora(s) heure(s) 小时 个小时 ساعة ساعات": 3600,
        "day(s) tag(e,en) werktage(n) día(s) jour(s) 天 يوم(ا) أيام": _DAY,
        "wk(s) week(s) woche(n) semana(s) semaine(s) 周 أسبوع أسابيع": 7 * _DAY,
        "fortnight(s)": 14 * _DAY,
        "month(s) monat(e,en) mes(es) mois 个月 شهر(ا) أشهر": _YEAR / 12,
        "yr(s) year(s) jahr(e,en) año(s) ans année(s) 年 岁 سنة سنوات عام(ا) أعوام": _YEAR,
        "decade(s) jahrzehnte(n) década(s)": 10 * _YEAR, "century centuries": 100 * _YEAR,
    },
    Kind.LENGTH: {
        "nm nanometer(s) nanometre(s)": 1e-9, "µm μm micron(s) micrometer(s)": 1e-6,
        "mm millimeter(s) millimetre(s) milímetro(s) 毫米": 1e-3,
        "cm centimeter(s) centimetre(s) zentimeter centímetro(s) 厘米": 1e-2,
        "m meter(s,n) metre(s) metro(s) mètre(s) 米 متر(ا) أمتار": 1,
        "km(s) kilometer(s,n) kilometre(s) kilómetro(s) kilomètre(s) 公里 千米 كم كيلومتر(ا)": 1e3,
        "inch(es) pulgadas 英寸": _INCH, "ft foot feet fuß pies 英尺 قدم(ا)": _FOOT,
        "yd(s) yard(s) yardas": 3 * _FOOT, "mi mile(s) meile(n) milla(s) 英里 ميل(ا) أميال": _MILE,
        "nautical_mile(s)": 1852,
    },
    Kind.AREA: {
        "m² m2 sqm square_meter(s) square_metre(s) quadratmeter(n) metros_cuadrados 平方米": 1,
        "km² km2 sq_km square_km square_kilometer(s) square_kilometre(s) quadratkilometer(n) "
        "kilómetros_cuadrados 平方公里": 1e6,
        "ft² sqft sq_ft sq._ft square_feet square_foot": _FOOT**2,
        "sq_mi square_mile(s) quadratmeilen millas_cuadradas 平方英里": _MILE**2,
        "acre(s)": 43_560 * _FOOT**2, "hectare(s) hektar": 1e4,
    },
    Kind.VOLUME: {
        "ml milliliter(s) millilitre(s) 毫升": 1e-3, "cl": 1e-2,
        "l liter(s) litre(s) litro(s)": 1, "m³ m3 cubic_meter(s) cubic_metre(s)": 1e3,
        "gal gallon(s)": _GALLON, "qt quart(s)": _GALLON / 4, "pint(s)": _GALLON / 8,
        "cup(s)": _GALLON / 16, "fl_oz fl._oz fluid_ounce(s)": _GALLON / 128,
        "tbsp tbs tablespoon(s)": _GALLON / 256, "tsp teaspoon(s)": _GALLON / 768,
    },
    Kind.MASS: {
        "µg μg mcg microgram(s)": 1e-9, "mg milligram(s,m) 毫克": 1e-6,
        "g gram(s,m,me,mes) gramo(s) 克": 1e-3,
        "kg(s) kilo(s) kilogram(s,m) kilogramo(s) 公斤 千克 كغ": 1,
        "t ton(s) tonne(s,n) metric_ton(s) tonelada(s) 吨 طن": 1e3,
        "lb(s) pound(s) pfund libra(s)": _POUND, "oz ounce(s)": _POUND / 16,
    },
    Kind.DATA: {
        "byte(s)": 1, "kb kilobyte(s)": 1e3, "mb megabyte(s)": 1e6, "gb gigabyte(s)": 1e9,
        "tb terabyte(s)": 1e12, "petabyte(s)": 1e15,
        "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40,
    },
    Kind.DATA_RATE: {"kbps kbit/s": 1e3, "mbps mbit/s": 1e6, "gbps gbit/s": 1e9},
    Kind.SPEED: {
        "m/s meters_per_second metres_per_second": 1, "knot(s)": 1852 / 3600,
        "km/h kmh kph kmph km_per_hour kilometers_per_hour kilometres_per_hour "
        "kilometers_an_hour": 1 / 3.6,
        "mph mile_per_hour miles_per_hour miles_an_hour": _MILE / 3600,
    },
    Kind.FREQUENCY: {"hz hertz": 1, "khz": 1e3, "mhz megahertz": 1e6, "ghz gigahertz": 1e9},
    Kind.ENERGY: {
        "joule(s)": 1, "kj": 1e3, "kcal calorie(s) kilocalorie(s)": 4184,
        "wh": 3600, "kwh kilowatt_hour(s)": 3.6e6, "mwh megawatt_hour(s)": 3.6e9,
    },
    Kind.POWER: {"watt(s)": 1, "kw kilowatt(s)": 1e3, "mw megawatt(s)": 1e6, "gw gigawatt(s)": 1e9},
}  # fmt: skip

_CELSIUS, FAHRENHEIT = Unit(Kind.TEMPERATURE), Unit(Kind.TEMPERATURE, 5 / 9, zero=32)
_DEGREES = "° º degree(s) deg grad grado(s) 度 درجة"
_NAMED_DEGREES = by_word({"c celsius centigrade": _CELSIUS, "f fahrenheit": FAHRENHEIT})
_TEMPERATURES = by_word({f"{_DEGREES} ℃ 摄氏度": _CELSIUS, "℉ 华氏度": FAHRENHEIT}) | {
    degrees + name: unit
    for name, unit in _NAMED_DEGREES.items()
    for degrees in ("", "°", "º", "° ", "degree ", "degrees ", "deg ", "grad ", "grados ")
}

NO_UNIT = Unit(Kind.PLAIN)
UNITS = (
    {
        name: Unit(kind, size)
        for kind, sizes in _SIZES.items()
        for name, size in by_word(sizes).items()
    }
    | _TEMPERATURES
    | CURRENCY_SIGNS
    | _CURRENCY_NAMES
)
# What else an ambiguous name may mean.
SECOND_UNITS = by_word({
    "pound(s) pfund libra(s)": _money("gbp"), "m": Unit(Kind.PLAIN, 1e6), _DEGREES: FAHRENHEIT,
    "ton(s)": Unit(Kind.MASS, 2000 * _POUND), "oz ounce(s)": UNITS["fl oz"], "c": UNITS["cup"],
})  # fmt: skip
# These may stand between a number and its unit, as in "14 working days".
FILLERS = words(
    "working business calendar consecutive straight more additional extra full whole further de"
)
