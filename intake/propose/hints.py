"""Words in a column's name or label. They break ties; the values decide."""

import re


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])({words.replace(' ', '|')})(?![^\W\d_])")


ID = _words(r"id \w+id ident\w* key no nr number serial ein siren siret duns abn .*番号")
CLASSIFICATION = _words("nace sic jsic isic ciiu naics anzsic sbi naf ateco cnae okved wz sni")
INDUSTRY = _words(rf"{CLASSIFICATION.pattern} levels? industry sector activit\w+ .*産業.*")
HEADCOUNT = _words("employees? employment emp staff workers persons fte 従業者数?")
WEIGHT = _words(r"\w*weights? \w*wgt \w?wt \w*gewicht poids peso pond\w* fexp .*乗率")
DESIGN_WEIGHT = _words(r"(design|sampl\w*|survey|grossing)\W?_?(weights?|wgt|wt) fexp .*乗率")
PROBABILITY = _words(r"prob\w* pik?")
PERIOD = _words("period month quarter wave year")
