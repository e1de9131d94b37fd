"""The languages that code patterns know: which file is in which, and where a fragment of each can stand."""

import re

# Only these names may reach ast-grep, which panics at any other.
_ENDINGS = {
    "typescript": "ts mts cts vue svelte astro",
    "tsx": "tsx",
    "javascript": "js jsx mjs cjs",
    "python": "py pyi pyw bzl",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "csharp": "cs csx",
    "ruby": "rb rake gemspec ru",
    "php": "php phtml",
    "c": "c",
    "cpp": "cpp cc cxx c++ h hpp hh hxx cu ino",
    "kotlin": "kt kts",
    "swift": "swift",
    "scala": "scala sc sbt",
    "dart": "dart",
    "elixir": "ex exs",
    "lua": "lua",
    "haskell": "hs",
    "zig": "zig",
    "solidity": "sol",
    "bash": "sh bash zsh ksh bats",
    "nix": "nix",
    "hcl": "tf tfvars hcl",
    "css": "css scss",
    "html": "html htm xhtml",
    "json": "json jsonc",
    "yaml": "yaml yml",
    "markdown": "md markdown",
}
LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
_NAMES = dict.fromkeys(("Gemfile", "Rakefile", "Podfile", "Fastfile", "Vagrantfile"), "ruby")

# Code around a fragment, which stands at the `…`. The likeliest place comes first.
_SCRIPT = ("…", "try {} …", "z = {…}", "class Z {\n…\n}", "…\nclass Z {}", "switch (z) {\n…\n}", "if (z) {} …")
_TYPED = ("function z(…) {}", "interface Z {\n…\n}", "let z: …", "let z…")
_CLASSES = (
    *("class Z { void z() {\n…;\n} }", "class Z { Z z = …; }", "class Z {\n…\n}", "class Z {\n…;\n}", "…", "…;"),
    *("class Z { void z() { try {} …\n} }", "…\nclass Z {}", "class Z { … z; }"),
)
_C = ("void z() {\n…;\n}", "…\n", "…;", "int z = …;", "… z;")
_CONTEXTS = {
    "typescript": (*_SCRIPT, *_TYPED),
    "tsx": (*_SCRIPT, *_TYPED, "<z … />"),
    "javascript": (*_SCRIPT, "<z … />"),
    "python": ("…", "try: pass\n…", "…\ndef z(): pass", "z(…)", "{…}", "if z: pass\n…", "z: …"),
    "go": ("func z() {\n…\n}", "…\n", "var z …\n", "type z struct {\n…\n}", "var z = Z{…}\n"),
    "rust": ("fn z() {\n…;\n}", "…", "type Z = …;", "struct Z { … }", "fn z() { match z { … } }"),
    "java": _CLASSES,
    "csharp": _CLASSES,
    "ruby": ("…", "begin\n…\nend", "z(…)"),
    "php": ("<?php …;", "<?php class Z {\n…\n}", "<?php class Z {\n…;\n}", "<?php try {} …", "<?php […];"),
    "c": _C,
    "cpp": (*_C, "class Z {\n…;\n};", "void z() { try {} …\n}"),
    "kotlin": ("…\n", "fun z() { try {} …\n}", "…\nclass Z"),
    "swift": ("…\n", "do {} …\n", "…\nclass Z {}"),
    "dart": ("void z() {\n…;\n}", "…", "…;", "class Z {\n…\n}", "void z() { try {} …\n}"),
    "zig": ("fn z() void {\n…;\n}", "…", "…;"),
    "solidity": ("contract Z { function z() {\n…;\n} }", "contract Z {\n…\n}", "…"),
    "hcl": ("…\n", "z = …\n"),
    "css": ("z { … }", "z { …; }", "…", "z { z: …; }"),
    "json": ("{…}", "…"),
}


def language_of(path: str) -> str | None:
    name = path.replace("\\", "/").rpartition("/")[2]
    return LANGUAGES.get(name.rpartition(".")[2].lower()) if "." in name else _NAMES.get(name)


def code_of(path: str, text: str) -> tuple[str, str] | None:
    """Return the file's language and its code. Of a component that is its scripts, each on its own lines."""
    if not (language := language_of(path)):
        return None
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace").decode()
    if not path.lower().endswith((".vue", ".svelte", ".astro")):
        return language, text
    code: list[str] = []
    end = 0
    scripts = (
        r"""(?ms)\A\s*---$(.*?)(?:^---|\Z)|<!--.*?(?:-->|\Z)|<script\b((?:"[^"]*"|[^<>])*+)>(.*?)(?:</script|\Z)"""
    )
    for script in re.finditer(scripts, text):
        if part := script.lastindex:
            code += [";" if code else "", "\n" * text.count("\n", end, script.start(part)), script[part]]
            end = script.end(part)
            language = "tsx" if re.search(r"lang=.?[jt]sx", script[2] or "") else language
    return language, "".join(code)


def contexts(language: str) -> list[tuple[str, str]]:
    """Return what may come before and after a fragment, to make a whole file of it."""
    return [(before, after) for before, _, after in (text.partition("…") for text in _CONTEXTS.get(language, ("…",)))]
