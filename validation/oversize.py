"""Input past each stated limit, given to a public call that has little memory to spare."""

from children import run, scratch, script

SPARE_BYTES, MOST_CPU = 1_000_000_000, 5
# The cap goes on once the input exists and the libraries are loaded, whose size is not ours.
CAPPED = """
import resource, time, zipfile, psutil, pyarrow.parquet
from pathlib import Path
fit, read = bvs.stan_glm, bvs.read_table
{prepare}
cap = psutil.Process().memory_info().vms + {spare}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
start = time.process_time()
try:
    {call}
except bvs.errors.LimitError as error:
    print(time.process_time() - start, error)
"""
WORKBOOK = """
import openpyxl
book = openpyxl.Workbook()
book.active["A1"] = book.active["{corner}"] = 1
book.save("a.xlsx")
"""
PADDING = """
with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    with archive.open("xl/worksheets/sheet2.xml", "w") as sheet:
        for _ in range(501):
            sheet.write(b" " * 1_000_000)
"""
SHARED = """
rows = "".join(f'<row><c r="A{i}" t="s"><v>0</v></c></row>' for i in range(1, 200_000))
with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("[Content_Types].xml", "")
    archive.writestr("xl/workbook.xml", "")
    archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 30_000}</t></si></sst>")
    archive.writestr("xl/worksheets/sheet1.xml", f'<s><dimension ref="A1:A199999"/>{rows}</s>')
"""
WIDE, SUM = "data = noise(100, 250)", "' + '.join(data.columns[:{}])"

# By limit: what makes the input, the call, and words that show this limit to be the one met.
LIMITS = {
    "20,000 columns of a model": (WIDE, "fit('y ~ .^2', data)", "20,000"),
    "250 million cells of a model": (
        "data = noise(30_000, 1).assign(g=np.arange(30_000) // 3)",
        "fit('y ~ C(g)', data)",
        "250,000,000 cells",
    ),
    "20,000 group effects": (
        "data = noise(60_003, 1).assign(g=np.arange(60_003) // 3)",
        "fit('y ~ (1 | g)', data)",
        "20,000",
    ),
    "10 coefficients that vary by a factor": (
        "data = noise(10_000, 11).assign(g=np.arange(10_000) % 50)",
        f"fit('y ~ (' + {SUM.format(11)} + ' | g)', data)",
        "limit is 10",
    ),
    "8 variables in an interaction": (
        WIDE,
        "fit('y ~ ' + ':'.join(data.columns[:9]), data)",
        "at most 8",
    ),
    "500,000 products in a formula": (
        f"{WIDE}\nright = ' + '.join([f\"({{{SUM.format(100)}}})^2\"] * 60)",
        "fit('y ~ ' + right, data)",
        "expands",
    ),
    "100,000 words in a formula": (WIDE, "fit('y ~ x1' + ' + x1' * 50_000, data)", "100,000"),
    "200 words in a function call": (WIDE, "fit('y ~ I(x1' + '+x1' * 100 + ')', data)", "200"),
    "30 nested parentheses": (WIDE, "fit('y ~ ' + '(' * 31 + 'x1' + ')' * 31, data)", "30 deep"),
    "250 million values drawn": ("", "fit('default ~ .', credit, iter=10**8)", "250,000,000"),
    "30 million values for Stan": (
        "data = noise(301_000, 99)",
        "fit('y ~ .', data)",
        "30,000,000",
    ),
    "500 million values predicted": (
        "small, new = fit('y ~ x0', noise(100, 1)), noise(126_000, 1)",
        "small.posterior_predict(new)",
        "500,000,000",
    ),
    "2000 columns in a selected model": (
        "data = noise(100, 4100)",
        "bvs.select('y ~ .', data, inclusion=0.5)",
        "2000 columns",
    ),
    "3000 columns in a search of counts": (
        "data = noise(300, 3001)",
        "bvs.select('y ~ .', data, family='poisson')",
        "3000 columns",
    ),
    "60 columns in a selection with groups": (
        "data = noise(20_000, 61).assign(g=np.arange(20_000) % 500)",
        "bvs.select('y ~ . - g + (1 | g)', data)",
        "60 columns",
    ),
    "10 million responses in a predictive check": (
        "small = fit('y ~ x0', noise(100, 1).assign(w=100_001), weights='w')",
        "small.predictive_check('mean')",
        "10,000,000",
    ),
    "10 million estimates in a study": (
        "data = noise(100, 2).drop(columns='y')",
        "bvs.study(data, [0, 1, 0], replications=10**9)",
        "10,000,000",
    ),
    "1 GB of text": (
        "with open('a.csv', 'wb') as file: file.truncate(10**9 + 1)",
        "read('a.csv')",
        "1,000,000,000",
    ),
    "50 million cells of text": (
        "Path('a.csv').write_text(('1,' * 99 + '1\\n') * 501_000)",
        "read('a.csv')",
        "50,000,000",
    ),
    "100,000 columns of text": (
        "Path('a.csv').write_text(('1,' * 100_000 + '1\\n') * 3)",
        "read('a.csv')",
        "100,000",
    ),
    "50 million cells of Parquet": (
        "pd.DataFrame(np.zeros((501_000, 100), bool)).add_prefix('x').to_parquet('a.parquet')",
        "read('a.parquet')",
        "50,000,000",
    ),
    "1 GB of text in Parquet, stored once": (
        "text = pyarrow.DictionaryArray.from_arrays(np.zeros(100_000, 'i4'), ['a' * 100_000])\n"
        "pyarrow.parquet.write_table(pyarrow.table({'x': text}), 'a.parquet', store_schema=False)",
        "read('a.parquet')",
        "bytes of text",
    ),
    "500 MB of text in a workbook, stored once": (SHARED, "read('a.xlsx')", "bytes of text"),
    "10 million cells of a workbook": (
        WORKBOOK.format(corner="CV101000"),
        "read('a.xlsx')",
        "10,000,000",
    ),
    "500 MB in a workbook, unpacked": (
        WORKBOOK.format(corner="B2") + PADDING,
        "read('a.xlsx')",
        "500,000,000",
    ),
}


def refuse(name):
    """Assert that the limit is met at once, and say how soon."""
    prepare, call, words = LIMITS[name]
    with scratch() as folder:
        out, _ = run(script(CAPPED.format(prepare=prepare, call=call, spare=SPARE_BYTES)), folder)
    assert words in out.partition(" ")[2], out or "not refused"
    seconds = float(out.split()[0])
    assert seconds < MOST_CPU, f"refused after {seconds:.1f} s of CPU"
    return f"refused in {seconds:.1f} s of CPU"
