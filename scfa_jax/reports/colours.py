"""A colour for each emotion. Pages always show the name beside it."""

import itertools
from collections.abc import Sequence

# After Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
_USUAL = {
    "#a3a9b2": ("neutral", "neu"),
    "#cc3311": ("anger", "angry", "ang"),
    "#f0c020": ("joy", "happy", "happiness", "joyful", "hap"),
    "#0066aa": ("sadness", "sad"),
    "#66c2ee": ("surprise", "surprised"),
    "#aa4499": ("fear", "fearful", "afraid", "scared"),
    "#009e73": ("disgust", "disgusted", "positive"),
    "#882255": ("frustrated", "frustration", "fru", "negative"),
    "#ee8844": ("excited", "excitement", "exc"),
    "#99ddcc": ("calm",),
}
_COLOUR_OF = {name: colour for colour, names in _USUAL.items() for name in names}
# Grey, red, yellow and blue come last, since they would suggest an emotion.
_SPARE = ("#332288", "#999933", "#ee99aa", *reversed(_USUAL))


def colours(emotions: Sequence[str]) -> dict[str, str]:
    """Gives each emotion a colour. No two share one until the palette runs out."""
    chosen: dict[str, str] = {}
    for name in emotions:
        usual = _COLOUR_OF.get(name.lower())
        if usual and usual not in chosen.values():
            chosen[name] = usual
    spare = itertools.cycle([colour for colour in _SPARE if colour not in chosen.values()])
    return {name: chosen.get(name) or next(spare) for name in emotions}
