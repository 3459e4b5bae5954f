import pytest

from churn_core.errors import InputError
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_table

SAMPLES = {
    "cp1252": [
        "Zürich|Köln",
        "España|Logroño",
        "Muñoz",
        "£5 off",
        "Città|Forlì",
        "Genève",
        "Århus",
        "21°C",
        "O’Brien",
        "très élevé|faible",
        "Hélène|Michèle",
        "Liège",
        "São Paulo|Goiânia",
        "m²|m³",
    ],
    "cp1250": ["Łódź", "Kraków|Gdańsk|Wrocław", "Plzeň|České Budějovice", "Győr|Pécs"],
    "cp1251": ["Москва|Киев"],
    "cp932": ["東京|大阪府"],
    "gb18030": ["北京|上海市"],
    "cp949": ["서울|부산"],
    "big5": ["臺北|高雄市"],
    **{name: ["Łódź|東京|é"] for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
}


@pytest.mark.parametrize(("encoding", "words"), [(name, each) for name, some in SAMPLES.items() for each in some])
def test_a_few_words_among_many_numbers_show_the_encoding(tmp_path, encoding, words):
    cities = ["Oslo"] * 500 + words.split("|")
    text = "id,city,amount\n" + "".join(f"{n},{city},{n * 1.5}\n" for n, city in enumerate(cities))
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_table(tmp_path / "t.csv").frame["city"].tolist() == cities


def test_the_flag_overrules_the_detector(tmp_path):
    (tmp_path / "t.csv").write_bytes("city,n\nŁódź,1\n".encode("cp1250"))
    assert read_table(tmp_path / "t.csv", ReadOptions(encoding="cp1252")).frame["city"][0] == "£ódŸ"
    with pytest.raises(InputError, match="not an encoding"):
        read_table(tmp_path / "t.csv", ReadOptions(encoding="polish"))
