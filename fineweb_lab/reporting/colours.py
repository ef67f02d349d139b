"""Every colour of the pages and the figures. Green, red and purple only ever mean a verdict."""

INK, GREY, LINE, FAINT, PAPER = "#1c1e21", "#5c626b", "#d5d8dd", "#eceff3", "#ffffff"
GREEN, RED, PURPLE = "#12733a", "#b3261e", "#7443b5"
BLUE, ORANGE = "#1f5fa8", "#a85400"
VERDICTS = {"better": GREEN, "worse": RED, "equivalent": PURPLE, "inconclusive": GREY}
SERIES = (BLUE, ORANGE, "#0b93ad", "#94800a")
"""For lines that only tell variants apart."""

THEME = {
    "ink": (INK, "#e4e6ea"),
    "paper": (PAPER, "#16181c"),
    "grey": (GREY, "#a3a9b3"),
    "faint": (FAINT, "#262a31"),
    "line": (LINE, "#3a3f48"),
    "mark": ("#fdeeb8", "#54430f"),
    "better": (GREEN, "#5ccb85"),
    "worse": (RED, "#ff8a80"),
    "equivalent": (PURPLE, "#c2a1f7"),
    "accent": (BLUE, "#7fb5f5"),
    "dropped": (ORANGE, "#f5a65b"),
    "third": (SERIES[2], "#4fd6e8"),
    "fourth": (SERIES[3], "#d9cd5a"),
}
"""Each CSS variable in light and in dark. A page recolours its figures by this table."""
