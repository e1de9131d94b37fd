import pytest

from toldonce.checks.code import CodeSearch, Match
from toldonce.checks.languages import LANGUAGES


@pytest.fixture(scope="module")
def search():
    search = CodeSearch(seconds=30)
    yield search
    search.close()


FILES = {
    "ts": """import _ from "lodash";
@Injectable()
class A { n: any; ngOnInit() { go(); } }
function f(p: any) { try { g(x as any, y!); } catch (e) {} return { retries: 3 }; }
enum E { A }
export * from "a"
stop()
it.only("a", () => {}); const l: Array<any> = []; // h(z as any)
""",
    "tsx": "const a = <div style={{ top: 0 }}><img src={s} /></div>;",
    "py": """from os import *
@skip("x")
def f(a: List[int]):
    try:
        run(c, shell=True)
    except:
        pass
    print("a", 1)
""",
    "go": """package p
import "log"
type S struct { ctx context.Context }
func init() { fmt.Println(a); fmt.Println("a", b); panic(err); var x interface{}; _ = f() }
func g() { if err != nil { return } else { h() } }
""",
    "rs": """#[allow(dead_code)]
fn f(a: Rc<u8>) { let x = y.unwrap(); println!("{}", x); unsafe { g(); } let _ = h(); a.expect("no") }
use std::io::*;
""",
    "java": """import java.util.Date;
class A { @Autowired private Foo foo;
  void f() { System.out.println("a"); try { g(new Date()); } catch (Exception e) { e.printStackTrace(); } } }
""",
    "cs": """class A { async void F() { Console.WriteLine("a"); var r = t.Result; var n = DateTime.Now;
  try { throw new Exception("a"); } catch (Exception e) { } } }""",
    "c": "#include <stdio.h>\nint f() { char *p = malloc(4); strcpy(a, b); free(p); goto end; }",
    "cpp": "using namespace std;\nint f() { auto p = new Foo(1); std::cout << p; std::list<int> l; printf(a); }",
    "php": "<p>a</p><?php function f() { var_dump($a); $b = $_GET['x'] . $c['y']; $this->db->query($q); echo $b; }",
    "rb": "def f\n  puts 'a'\n  binding.pry\n  User.where(a).first\nrescue Exception\n  sleep(1)\nend\n",
    "kt": "fun f() { println(a!!); GlobalScope.launch { g() } }",
    "swift": "func f() { print(a); let b = try! g(); let c = d as! E }",
    "dart": "void f() { print(a); }",
    "scala": "object A { def f = { println(a); b.get } }",
    "ex": "def f do\n  IO.inspect(a)\nend",
    "lua": "function f() print(a) end",
    "zig": "fn f() void { std.debug.print(a, b); }",
    "sol": "contract A { function f() public { require(tx.origin == o); } }",
    "sh": "if a; then rm -rf $dir; fi",
    "css": "a { color: red !important; z-index: 9 }",
    "json": '{"a": {"strict": false}}',
    "yml": "a:\n  image: latest\n",
    "tf": 'resource "a" "b" {\n  acl = "public"\n}\n',
    "html": "<p><center>a</center></p>",
}


@pytest.mark.parametrize(
    ("ending", "pattern", "found"),
    [
        ("ts", "$X as any", ["x as any"]),
        ("ts", "$X!", ["y!"]),
        ("ts", "import $_ from 'lodash'", ['import _ from "lodash";']),
        ("ts", "catch ($E) {}", ["catch (e) {}"]),
        ("ts", "@Injectable()", ["@Injectable()"]),
        ("ts", "ngOnInit() { $$$B }", ["ngOnInit() { go(); }"]),
        ("ts", "retries: $N", ["retries: 3"]),
        ("ts", "{ retries: $N }", ["{ retries: 3 }"]),
        ("ts", "$P: any", ["n: any", "p: any"]),
        ("ts", "enum $E { $$$ }", ["enum E { A }"]),
        ("ts", ".only($$$A)", ['it.only("a", () => {})']),
        ("ts", "Array<any>", ["Array<any>"]),
        ("ts", "any", ["any"] * 4),
        ("ts", "as any", ["x as any"]),
        ("ts", "go(...);", ["go();"]),
        ("ts", "export * from $M", ['export * from "a"']),
        ("ts", "stop();", ["stop()"]),
        ("py", "run($$$A, shell=True, $$$B)", ["run(c, shell=True)"]),
        ("py", "run($$$A, c, $$$B)", ["run(c, shell=True)"]),
        ("py", "except:", ["except:\n        pass"]),
        ("py", "List[$T]", ["List[int]"]),
        ("rb", "puts($A)", ["puts 'a'"]),
        ("rb", "sleep $N", ["sleep(1)"]),
        ("tsx", "style={$S}", ["style={{ top: 0 }}"]),
        ("tsx", "<img $$$A />", ["<img src={s} />"]),
        ("py", "print($$$A)", ['print("a", 1)']),
        ("py", "shell=True", ["shell=True"]),
        ("py", "except: $$$B", ["except:\n        pass"]),
        ("py", "@skip($$$)", ['@skip("x")']),
        ("py", "from $M import *", ["from os import *"]),
        ("go", "fmt.Println($$$A)", ["fmt.Println(a)", 'fmt.Println("a", b)']),
        ("go", "fmt.Println($A)", ["fmt.Println(a)"]),
        ("go", "panic($E)", ["panic(err)"]),
        ("go", "interface{}", ["interface{}"]),
        ("go", "_ = $F()", ["_ = f()"]),
        ("go", 'import "log"', ['import "log"']),
        ("go", "context.Context", ["context.Context"]),
        ("go", "func g() { $$$B }", ["func g() { if err != nil { return } else { h() } }"]),
        ("go", "if err != nil { $$$A } else { $$$B }", ["if err != nil { return } else { h() }"]),
        ("rs", "$X.unwrap()", ["y.unwrap()"]),
        ("rs", ".expect($M)", ['a.expect("no")']),
        ("rs", "println!($$$A)", ['println!("{}", x)']),
        ("rs", "unsafe { $$$B }", ["unsafe { g(); }"]),
        ("rs", "let _ = $E", ["let _ = h();"]),
        ("rs", "#[allow($$$A)]", ["#[allow(dead_code)]"]),
        ("rs", "Rc<$T>", ["Rc<u8>"]),
        ("rs", "use $M::*", ["use std::io::*;"]),
        ("java", "System.out.println($$$A)", ['System.out.println("a")']),
        ("java", "$E.printStackTrace();", ["e.printStackTrace();"]),
        ("java", "new Date()", ["new Date()"]),
        ("java", "@Autowired", ["@Autowired"]),
        ("java", "@Autowired private $T $F;", ["@Autowired private Foo foo;"]),
        ("java", "import java.util.Date", ["import java.util.Date;"]),
        ("java", "catch (Exception $E) { $$$B }", ["catch (Exception e) { e.printStackTrace(); }"]),
        ("cs", "Console.WriteLine($$$A)", ['Console.WriteLine("a")']),
        ("cs", "$T.Result", ["t.Result"]),
        ("cs", "DateTime.Now", ["DateTime.Now"]),
        ("cs", "throw new Exception($$$A)", ['throw new Exception("a");']),
        ("cs", "catch (Exception $E) { }", ["catch (Exception e) { }"]),
        ("cs", "async void $F() { $$$B }", [FILES["cs"][10:-2]]),
        ("c", "malloc($N)", ["malloc(4)"]),
        ("c", "strcpy($$$A)", ["strcpy(a, b)"]),
        ("c", "goto $L", ["goto end;"]),
        ("c", "#include <stdio.h>", ["#include <stdio.h>\n"]),
        ("cpp", "using namespace std", ["using namespace std;"]),
        ("cpp", "new $T($$$A)", ["new Foo(1)"]),
        ("cpp", "std::cout << $X", ["std::cout << p"]),
        ("cpp", "std::list<$T>", ["std::list<int>"]),
        ("cpp", "printf($$$A)", ["printf(a)"]),
        ("php", "var_dump($$$A)", ["var_dump($a)"]),
        ("php", "$_GET[$K]", ["$_GET['x']"]),
        ("php", "$this->db->query($Q)", ["$this->db->query($q)"]),
        ("php", "$DB->query($$$A)", ["$this->db->query($q)"]),
        ("php", "echo $X", ["echo $b;"]),
        ("rb", "puts $$$A", ["puts 'a'"]),
        ("rb", "binding.pry", ["binding.pry"]),
        ("rb", "$M.where($$$A).first", ["User.where(a).first"]),
        ("rb", "rescue Exception", ["rescue Exception\n  sleep(1)"]),
        ("kt", "$X!!", ["a!!"]),
        ("kt", "GlobalScope.launch { $$$B }", ["GlobalScope.launch { g() }"]),
        ("swift", "try! $E", ["try! g()"]),
        ("swift", "$A as! $T", ["d as! E"]),
        ("dart", "print($$$A)", ["print(a)"]),
        ("scala", "$X.get", ["b.get"]),
        ("ex", "IO.inspect($$$A)", ["IO.inspect(a)"]),
        ("lua", "print($$$A)", ["print(a)"]),
        ("zig", "std.debug.print($$$A)", ["std.debug.print(a, b)"]),
        ("sol", "tx.origin", ["tx.origin"]),
        ("sh", "rm -rf $X", ["rm -rf $dir"]),
        ("css", "$P: $V !important", ["color: red !important;"]),
        ("css", "z-index: $N", ["z-index: 9"]),
        ("css", "!important", ["!important"]),
        ("json", '"strict": false', ['"strict": false']),
        ("yml", "image: latest", ["image: latest"]),
        ("tf", 'acl = "public"', ['acl = "public"']),
        ("html", "<center>$$$A</center>", ["<center>a</center>"]),
        ("ts", {"kind": "enum_declaration"}, ["enum E { A }"]),
        ("go", {"pattern": "fmt.Println($$$A)", "not": {"pattern": "fmt.Println($_)"}}, ['fmt.Println("a", b)']),
        ("c", {"pattern": "free($P)", "inside": {"follows": {"pattern": "strcpy($$$);"}}}, ["free(p)"]),
        ("py", {"pattern": "$F($$$)", "inside": {"kind": "try_statement", "stopBy": "end"}}, ["run(c, shell=True)"]),
        ("py", {"any": [{"pattern": "absent()"}, {"pattern": "shell=True"}]}, ["shell=True"]),
        ("py", {"rule": {"pattern": "$F($$$)"}, "constraints": {"F": {"regex": "^sk"}}}, ['skip("x")']),
        ("py", {"pattern": "$F($$$)", "constraints": {"F": {"regex": "^sk"}}}, ['skip("x")']),
        ("c", {"rule": {"matches": "u"}, "utils": {"u": {"pattern": "free($P)"}}}, ["free(p)"]),
        ("go", {"pattern": {"context": "func absent() { panic($E) }", "selector": "call_expression"}}, ["panic(err)"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_pattern_finds_what_its_writer_means(search, ending, pattern, found):
    [answer] = search.answers([pattern], f"a.{ending}", FILES[ending])
    assert not isinstance(answer, str), answer
    assert [match.text for match in answer] == found


def test_every_ending_has_a_grammar(search):
    for ending in LANGUAGES:
        assert search.find([{"regex": "a"}], f"x.{ending}", "---\na\n---\n" if ending == "astro" else "<script>a")[0]


def test_a_pattern_that_is_not_valid_here_leaves_the_others_working(search):
    patterns = [{"kind": "as_expression"}, {"nonsense": 1}, "f(); f()", {"rule": 3}, "f()"]
    assert search.find(patterns, "a.py", "f()") == [[], [], [], [], [Match("f()", 1, 1)]]


def test_a_file_as_people_save_it_gives_the_same_matches(search):
    text = "\ufeff// é😀\ud800\r\nf(\r\n1)\r\n"
    assert search.find(["f($A)"], "src\\A.MJS", text) == [[Match("f(\n1)", 2, 3)]]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.vue", '<p>f(1)</p>\n<script setup lang="ts" generic="T extends A<B>">\nf(2)\n</script>'),
        ("a.svelte", "<!-- <script>f(1)</script> -->\n<script>a</script>\n<script>f(2)</script>"),
        ("a.astro", "---\nconst a = 1\nf(2)\n---\n<p>f(1)</p>"),
    ],
)
def test_only_the_scripts_of_a_component_are_searched(search, path, text):
    assert search.find(["f($A)"], path, text) == [[Match("f(2)", 3, 3)]]


def test_lines_keep_the_matches_that_touch_them(search):
    text = "f(1)\nf(\n2\n)\nf(3)\nf(4)\nf(5)\nf(6)\n"
    for pattern in ("f($A)", {"pattern": "f($A)"}):
        assert search.find([pattern], "a.py", text, lines={3}) == [[Match("f(\n2\n)", 2, 4)]]
        assert [match.line for match in search.find([pattern], "a.py", text, lines=range(5, 99))[0]] == [5, 6, 7, 8]
        assert search.find([pattern], "a.py", text, lines=()) == [[]]
