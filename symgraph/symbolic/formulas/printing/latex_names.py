"""Users' text in LaTeX. All is in math mode, since renderers disagree on escapes inside text."""

import re

_GREEK = {
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"),
}
ABBREVIATIONS = {"lam": "lambda", "eps": "epsilon"}
_ESCAPES = {
    **{character: "\\" + character for character in "_%#&$ "},
    "\\": r"{\backslash}",
    "{": r"{\lbrace}",
    "}": r"{\rbrace}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "|": r"{\vert}",
    "~": r"{\sim}",
    "^": r"\hat{\ }",
    "`": r"\grave{\ }",
}


def _character(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    if not character.isprintable():
        return "".join(map(_character, ascii(character)[1:-1]))
    return _ESCAPES.get(character, rf"\text{{{character}}}")


def upright(text: str) -> str:
    return rf"\mathrm{{{''.join(map(_character, text))}}}"


def symbol(name: str) -> str:
    """A letter takes a hat or bar, and a subscript: `x_hat`, `w1`, `W_q`, `bn/gamma`."""
    match = re.fullmatch(r"(?:(.+)/)?([A-Za-z]+)(?:_(hat|bar|tilde))?([0-9]+|_[A-Za-z0-9]+)?", name)
    if not match or (len(match[2]) > 1 and match[2] not in _GREEK) or (match[1] and match[4]):
        return upright(name)
    scope, letter, accent, suffix = match.groups("")
    letter = "\\" * (letter in _GREEK) + letter
    subscript = scope or suffix.removeprefix("_")
    if scope or (len(subscript) > 1 and not subscript.isdigit()):
        subscript = upright(subscript)
    elif suffix[1:].isdigit() and suffix[0] == "_":  # `w_1` must not pass for `w1`.
        return upright(name)
    return (rf"\{accent}{{{letter}}}" if accent else letter) + (
        f"_{{{subscript}}}" if subscript else ""
    )
