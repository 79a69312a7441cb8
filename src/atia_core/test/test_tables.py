import pytest

from atia_core.errors import InputError
from atia_core.tables import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        rows = read_table(tmp_path / "log.csv", ("device", "range_m"), **options)
        return [(row.text("device"), row.number("range_m")) for row in rows]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "device,range_m\n007,1.5\nJörg,-1234.25\n",
        "\ufeffdevice,range_m\r\n007,1.5\r\nJörg,-1234.25",
        "device,range_m\r007,1.5\rJörg,-1234.25\r",
        "sep=;\ndevice;range_m\n007;1,5\nJörg;-1.234,25\n",
        'device,range_m\n"007","1,5"\n"Jörg","-1234,25"\n',
        'device,range_m\n007,1.5\nJörg,"-1,234.25"\n',
        "device\trange_m\n007\t1.5\nJörg\t\u22121 234.25\n",
        "Ranges, north gate,\n,,\nRange M , DEVICE,note\n 1.5 , 007 ,\n\n,,\n-1.23425E+03,Jörg,ok,,\n",
        "# device,range_m\n007,1.5\n# the radio restarted\nJörg,-1234.25\n",
        "device,range_m\n007,1.5\ndevice,range_m\nJörg,-1234.25\n",
        "Tor Süd;;\r\ndevice;range_m;Größe\r\n007;1,5;groß\r\n".encode("cp1252") + "Jörg;-1234,25;".encode(),
        '"Gate;\nnorth"\n"device";"range_m";"note"\n"007";1,5;"a ""b"";\nc"\n"Jörg";-1234,25;\n',
    ],
)
def test_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == [("007", 1.5), ("Jörg", -1234.25)]


@pytest.mark.parametrize("text", ["a,1.5,-1\n", "a 1.5 -1\n", "\na;1,5;-1\n", "sep=;\na;1,5;-1\n"])
def test_table_may_have_no_header(read, text):
    assert read(text, header=False) == [("a", 1.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("device,range_mm\na,1\n", "log.csv: no column range_m"),
        ("", "log.csv: no column device, range_m"),
        ("device,range_m,range_m\n", "line 1: two columns"),
        ("title\ndevice,range_m\na,1\nb,12 m\n", "line 4: `range_m` is '12 m'"),
        ("device,range_m\na,1_0\n", "line 2: `range_m` is '1_0'"),
        ("device,range_m\na,\n", "line 2: `range_m` is ''"),
        ("device,range_m\n,1\n", "line 2: `device` is empty"),
        ("device,range_m\na,1,5\n", "line 2: 3 cells under a header of 2"),
        ('device,range_m\na,1.5\nb,"1,234"\n', "line 3: `range_m` is '1,234'"),
        ('device,range_m,note\na,1,"open\nb,2,\n', "line 2: a quote"),
        ("device,range_m\n".encode("utf-16"), "save it as `CSV UTF-8`"),
        ("device\trange_m\n".encode("utf-16-be"), "UTF-16"),
        ("device,range_m\nJörg,1\n".encode("cp1252"), "line 2: `device` is not UTF-8"),
        ("device;range_m\n1,12233E+11;1\n", "line 2: `device` is 1,12233E+11"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place(read, text, message):
    with pytest.raises(InputError) as error:
        read(text)
    assert message in str(error.value)
