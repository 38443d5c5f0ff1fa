"""Runs real tools on small projects with planted faults, for `token_bench.py compress`.

    python benchmarks/token_fresh.py [CASE...]

Each case lists the facts that an engineer needs from the output (model-labelled). A tool that is
not on the PATH is skipped. Nothing here uses the network.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from token_corpus import CACHE

MODULES = [
    "account",
    "batch",
    "cart",
    "export",
    "fees",
    "ledger",
    "order",
    "rates",
    "stock",
    "user",
]
CHECKS = [f"{verb}{n}" for verb in ("load", "save", "merge", "split", "parse") for n in range(8)]
Case = tuple[str, dict[str, str], list[str]]  # command, files, facts


def project(path: str, head: str, row: str, tail: str, **faults: str) -> dict[str, str]:
    """A file for each module: one line of head, 40 rows, and any fault from line 22 on."""
    files = {}
    for module in MODULES:
        rows = [row.replace("CHECK", check) for check in CHECKS]
        lines = [head, *rows[:20], faults.get(module, ""), *rows[20:], tail, ""]
        files[path.replace("MODULE", module)] = "\n".join(lines).replace("MODULE", module)
    return files


def go() -> Case:
    files = project(
        "MODULE/MODULE_test.go",
        'package MODULE; import "testing"',
        'func Test_CHECK(t *testing.T) { t.Log("opened fixture CHECK") }',
        "",
        cart='func TestTotal(t *testing.T) { t.Errorf("Total() = %d, want %d", 100, 108) }',
        rates='func TestCache(t *testing.T) { var m map[string]int; m["a"] = 1 }',
    )
    facts = ["FAIL: TestTotal", "cart_test.go:22", "Total() = 100, want 108", "FAIL: TestCache"]
    facts += ["assignment to entry in nil map", "rates_test.go:22", "FAIL shop/cart"]
    return "go test -vet=off -v ./...", files | {"go.mod": "module shop\ngo 1.20\n"}, facts


def javac() -> Case:
    files = project(
        "MODULE.java",
        "import java.util.*; class MODULE {",
        'void CHECK() { List rows = new ArrayList<String>(); rows.add("a"); }',
        "}",
        fees="int total() { return subtotl; }",
        order='int size() { return "three"; }',
    )
    facts = ["fees.java:22", "cannot find symbol", "variable subtotl", "order.java:22"]
    facts += ["String cannot be converted to int", "2 errors", "[rawtypes]", "[unchecked]"]
    return "javac -Xlint:all -Xmaxwarns 900 *.java", files, facts


def prove() -> Case:
    files = project(
        "t/MODULE.t",
        "use Test::More;",
        "ok(1, 'MODULE can CHECK');",
        "done_testing;",
        export="is('a;b', 'a,b', 'joins with commas');",
        rates="my $zero = 0; my $rate = 1 / $zero;",
    )
    facts = ["joins with commas", "t/export.t line 22", "got: 'a;b'", "expected: 'a,b'"]
    facts += ["Illegal division by zero at t/rates.t line 22", "Result: FAIL", "Files=10"]
    return "prove -v t", files, facts


def ctest() -> Case:
    rows = [f"add_test(NAME {m}_{check} COMMAND true)" for m in MODULES for check in CHECKS]
    rows[130] = (
        'add_test(NAME fees_round COMMAND sh -c "echo rounded 2.5 to 2 instead of 3; false")'
    )
    rows[270] = "add_test(NAME order_sync COMMAND sleep 9)"
    head = "cmake_minimum_required(VERSION 3.20)\nproject(shop NONE)\nenable_testing()\n"
    facts = ["fees_round (Failed)", "rounded 2.5 to 2 instead of 3", "order_sync (Timeout)"]
    command = "cmake . >/dev/null; ctest --timeout 2 --output-on-failure"
    return (
        command,
        {"CMakeLists.txt": head + "\n".join(rows)},
        [*facts, "2 tests failed out of 400"],
    )


def shellcheck() -> Case:
    files = project(
        "MODULE.sh",
        "#!/bin/bash",
        "cp $1 /tmp/CHECK",
        "",
        export='rm -rf "$build_dir/"*',
        stock='if [ "$1"="prod" ]; then echo go; fi',
    )
    facts = ["export.sh line 22", "SC2115", "build_dir is referenced but not assigned"]
    facts += ["stock.sh line 22", "You need spaces around the comparison operator", "SC2086"]
    return "shellcheck *.sh", files, facts


def pylint() -> Case:
    files = project(
        "MODULE.py",
        "import os",
        "def CHECK(row, opts): return row",
        "",
        batch="print(os.pathh, totl)",
        order="load0(1)",
    )
    facts = ["batch.py:22", "Undefined variable 'totl'", "has no 'pathh' member", "order.py:22"]
    facts += ["No value for argument 'opts'", "unused-argument", "unused-import", "rated at"]
    return "pylint --persistent=n --disable=duplicate-code *.py", files, facts


def mocha() -> Case:
    files = project(
        "test/MODULE.js",
        "const assert = require('assert'); describe('MODULE', () => {",
        "it('can CHECK a MODULE', () => {});",
        "});",
        cart="it('applies coupons', () => assert.deepStrictEqual({ due: 100 }, { due: 90 }));",
        user="it('greets a guest', () => null.name);",
    )
    facts = ["applies coupons", '"due": 100', '"due": 90', "test/cart.js:22", "greets a guest"]
    facts += ["reading 'name'", "test/user.js:22", "400 passing", "2 failing"]
    return "mocha", files, facts


def jest() -> Case:
    files = project(
        "MODULE.test.js",
        "describe('MODULE', () => {",
        "test('can CHECK a MODULE', () => { if ('CHECK'.endsWith('0')) console.log('rows', 3) });",
        "});",
        fees="test('rounds half up', () => expect(Math.round(-2.5)).toBe(-3));",
        ledger="test('rejects overdrafts', () => expect(() => 1).toThrow());",
    )
    facts = [
        "rounds half up",
        "Expected: -3",
        "Received: -2",
        "fees.test.js:22",
        "rejects overdrafts",
    ]
    facts += ["did not throw", "ledger.test.js:22", "2 failed, 400 passed"]
    return "jest --verbose -i", files | {"package.json": "{}"}, facts


def sanitizer() -> Case:
    source = """#include <stdio.h>
#include <stdlib.h>
static int *open_table(void) { return calloc(8, sizeof(int)); }
static void close_table(int *table) { free(table); }
static int lookup(int *table) { return table[2]; }
int main(void) {
  int *table = open_table(), total = 2147483000;
  for (int n=0; n<900; n++) { fprintf(stderr, "row %d stored\\n", n); total += n==400?999:0; }
  close_table(table);
  return lookup(table) + total;
}"""
    facts = ["main.c:8", "signed integer overflow", "heap-use-after-free", "READ of size 4"]
    facts += ["main.c:5", "freed by thread", "main.c:4", "main.c:3"]
    return "gcc -g -fsanitize=address,undefined main.c && ./a.out", {"main.c": source}, facts


def cmake() -> Case:
    rows = [
        f'message(STATUS "Configuring {m}/{check} - done")' for m in MODULES for check in CHECKS
    ]
    rows[120] = "find_package(LibLedger 2.1)"
    rows[250] = "add_library(shop src/missing.c)"
    head = "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\n"
    facts = ["CMakeLists.txt:123", "FindLibLedger.cmake", "CMakeLists.txt:253"]
    facts += ["Cannot find source file", "src/missing.c", "Generate step failed"]
    return "cmake -B build", {"CMakeLists.txt": head + "\n".join(rows)}, facts


def unittest() -> Case:
    files = project(
        "test_MODULE.py",
        "import json, unittest\nclass Test(unittest.TestCase):",
        "    def test_CHECK(self): pass",
        "",
        cart="    def test_due(self): self.assertEqual({'due': 100}, {'due': 90})",
        export="    def test_reload(self): json.loads('{rows: 1}')",
        stock="    def test_count(self): self.assertIn('bolt', ['nut', 'washer'])",
    )
    facts = ["FAIL: test_due", 'test_cart.py", line 23', "{'due': 100} != {'due': 90}"]
    facts += ["ERROR: test_reload", 'test_export.py", line 23', "Expecting property name"]
    facts += ["'bolt' not found in", 'test_stock.py", line 23', "failures=2, errors=1", "Ran 403"]
    return "python3 -m unittest -v", files, facts


def _crate(row: str, **faults: str) -> dict[str, str]:
    files = project("src/MODULE.rs", "// MODULE", row, "", **faults)
    files["src/lib.rs"] = "".join(f"pub mod {module};\n" for module in MODULES)
    return files | {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"'}


def cargo_test() -> Case:
    files = _crate(
        "#[test] fn CHECK() {}",
        fees='#[test] fn rounds() { assert_eq!(7 / 2, 4, "half goes up"); }',
        user='#[test] fn age() { "ten".parse::<u8>().unwrap(); }',
    )
    facts = ["fees::rounds", "src/fees.rs:22", "half goes up", "left: 3", "right: 4", "user::age"]
    facts += ["src/user.rs:22", "InvalidDigit", "400 passed; 2 failed"]
    return "cargo test --offline", files, facts


def clippy() -> Case:
    files = _crate(
        "pub fn CHECK(n: u8) -> u8 { return n; }",
        batch="pub fn same(n: u8) -> bool { n == n }",
        rates="pub fn first(rows: &Vec<u8>) -> bool { rows.len() == 0 }",
    )
    facts = ["equal expressions as operands", "src/batch.rs:22", "length comparison to zero"]
    facts += ["src/rates.rs:22", "instead of `&[_]`", "unneeded `return`", "could not compile"]
    return "cargo clippy --offline", files, facts


def templates() -> Case:
    source = """#include <algorithm>
#include <iostream>
#include <list>
#include <map>
struct Item { int id; };
int main() {
  std::list<int> ids; std::sort(ids.begin(), ids.end());
  std::map<Item, int> stock; stock[Item{1}] = 2;
  std::cout << Item{2};
  return totl;
}"""
    facts = ["main.cpp:7", "no match for 'operator-'", "main.cpp:8", "no match for 'operator<'"]
    facts += ["main.cpp:9", "no match for 'operator<<'", "main.cpp:10", "'totl' was not declared"]
    return "env LC_ALL=C g++ -c main.cpp", {"main.cpp": source}, facts


def tsc() -> Case:
    files = project(
        "MODULE.ts",
        "export {};",
        "function CHECK(row) { return row; }",
        "",
        ledger="const entry: { sum: { net: number } }[] = [{ sum: { net: 1 } }].map(String);",
        order="import { ship } from './shipping';",
    )
    facts = ["ledger.ts(22,7)", "Type 'string[]' is not assignable", "order.ts(22,22)"]
    facts += ["Cannot find module './shipping'", "implicitly has an 'any' type"]
    return "tsc --strict --noEmit *.ts", files, facts


def eslint() -> Case:
    files = project(
        "lib/MODULE.js",
        "// MODULE",
        "export function CHECK(a) { var b = a; return b == 1; }",
        "",
        fees="export const rate = baseRate * 2;",
        stock="export const bin = { row: 1, row: 2 };",
    )
    rules = {"no-var": 2, "eqeqeq": 1, "no-undef": 2, "no-dupe-keys": 2}
    files["eslint.config.mjs"] = f"export default [{json.dumps({'rules': rules})}];"
    facts = ["lib/fees.js", "22:21 error 'baseRate' is not defined", "lib/stock.js", "eqeqeq"]
    facts += ["22:30 error Duplicate key 'row'", "no-var", "802 problems"]
    return "eslint lib", files, facts


def vitest() -> Case:
    files = project(
        "MODULE.test.js",
        "describe('MODULE', () => {",
        "test('can CHECK a MODULE', () => {});",
        "});",
        batch="test('keeps order', () => expect({ ids: [1, 3] }).toEqual({ ids: [1, 2] }));",
        user="test('loads a profile', async () => { await Promise.reject(RangeError('no id')) });",
    )
    facts = ["keeps order", "batch.test.js:22", "- 2,", "+ 3,", "loads a profile"]
    facts += ["RangeError: no id", "user.test.js:22", "2 failed | 400 passed"]
    return "vitest run --globals --no-color --reporter=verbose", files, facts


def minitest() -> Case:
    files = project(
        "MODULE_test.rb",
        "require 'minitest/autorun'; class Test_MODULE < Minitest::Test",
        "def test_CHECK = assert(true)",
        "end",
        cart="def test_total = assert_equal(108, 100)",
        rates="def test_lookup = nil.fetch(:eur)",
    )
    facts = ["Test_cart#test_total [", "cart_test.rb:22", "Expected: 108", "Actual: 100"]
    facts += ["undefined method 'fetch' for nil", "rates_test.rb:22", "1 failures, 1 errors"]
    return """ruby -e 'Dir["./*_test.rb"].each { require _1 }' -- -v --seed 1""", files, facts


def php() -> Case:
    files = project(
        "MODULE.php",
        "<?php",
        'echo "MODULE: CHECK migrated\\n"; strlen(null);',
        "",
        export="echo $rows['total'];",
        order="function ship(int $id) {} ship('seven');",
    )
    facts = ["Undefined variable $rows", "export.php on line 22", "must be of type int, string"]
    facts += ["order.php on line 22", "Passing null to parameter"]
    return "php -v >/dev/null; for f in *.php; do php -d log_errors=0 $f; done", files, facts


def terraform() -> Case:
    files = project(
        "MODULE.tf",
        "# MODULE",
        'output "MODULE_CHECK" { value = var.region }',
        "",
        cart='output "size" { value = lenght([]) }',
        user='output "owner" { value = local.team }',
    )
    facts = [
        "Reference to undeclared input variable",
        "Call to unknown function",
        "cart.tf line 22",
    ]
    facts += ['Did you mean "length"', "undeclared local value", "user.tf line 22"]
    return "terraform validate", files, facts


def go_vet() -> Case:
    files = project(
        "MODULE/MODULE.go",
        'package MODULE; import ("fmt"; "sync"); var _ sync.Mutex',
        'func CHECK() { fmt.Printf("%d", "CHECK") }',
        "",
        ledger="func Post(lock sync.Mutex) {}",
        stock="func Count() int { return totl }",
    )
    facts = ["ledger.go:22", "passes lock by value", "stock.go:22", "undefined: totl", "wrong type"]
    return "go vet ./...", files | {"go.mod": "module shop\ngo 1.20\n"}, facts


CASES = [go, javac, prove, ctest, shellcheck, pylint, mocha, jest, sanitizer, cmake]
CASES += [unittest, cargo_test, clippy, templates, tsc, eslint, vitest, minitest, php, terraform]
CASES += [go_vet]
OFFLINE = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CHECKPOINT_DISABLE": "1"}


def main() -> None:
    target = CACHE / "token-fresh"
    target.mkdir(parents=True, exist_ok=True)
    for case in [case for case in CASES if case.__name__ in sys.argv] or CASES:
        command, files, facts = case()
        if not shutil.which(tool := command.split()[0]):
            print(f"skipped: {tool} is not on the PATH")
            continue
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_text(content)
            env = os.environ | OFFLINE | {"XDG_CONFIG_HOME": folder}
            run = subprocess.run(
                f"({command}) 2>&1", shell=True, cwd=folder, env=env, stdout=subprocess.PIPE
            )
        flat = " ".join(run.stdout.decode().split())
        present = [fact for fact in facts if fact in flat]
        (target / f"{case.__name__}.txt").write_bytes(run.stdout)
        record = json.dumps({"command": command, "facts": present})
        (target / f"{case.__name__}.facts.json").write_text(record)
        absent = [fact for fact in facts if fact not in present]
        print(f"{case.__name__}: {len(run.stdout):,} bytes; facts that it did not print: {absent}")


if __name__ == "__main__":
    main()
