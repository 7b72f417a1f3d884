"""What is known of languages, to tell the forms of one word from words that only begin alike.

All is spelled as terms are: without accents, and with what an English stemmer leaves of an ending.
"""

# Patterns between spaces. Some start with the stem's last letter, since it changes: kolejka,
# kolejce. Two endings must be of one language, or `contents` would be a form of `continue`.
ENDINGS = {
    "English": "ur ag [dsz]i?",  # what its stemmer leaves apart: fail, failure; decide, decision
    "German, Dutch": "e[mnrst]? e[lr]n ens? e?st(?:e[mnrs]?)? e?t(?:e[mnrst]?)? end(?:e[mnrs]?)? "
    "n ung(?:en)? ingen d(?:en?)?",
    "Scandinavian": "[ae][nrt]? [aeo]r(?:n[ae])? en[ae] n t [ae]?d and",
    "French": "e[erz]? ee i[erst]? on ent ant ai(?:en)?t i?l ux x",
    "Spanish, Portuguese": "[aeio][mnrs]? [ai]d[ao] [aei]ndo [aei]mo aron a?cion "
    "(?:a?c)?(?:ao|oe) ou",
    "Italian": "h?[aeio] [aei]r [aiu]t[aeio]? [ae]ndo iamo [ao]no a?zioni?",
    "Romanian": "[aei] ul(?:ui)? i?lor [ei]l uri(?:l|lor)? ii ei ea",
    "Slavic": "(?:e?[kc]|[tdzn]|ci|dz|rz)?(?:[aeiou]|i[aeu]|o[muvw]|a(?:ch|mi?)|owie?|i?em|ech) "
    "e[kc] e[gh]o emu ej [iy](?:ch|mi?) [ai]c uj[ae]? [ai]l[aio]? an[aio] [ae]ni[aeu]",
    "Finnish": "[kptndv]?(?:[aeiou]i?|aa|ee|oo|uu|ie)?j?"
    "(?:ss?a|sta|ll[ae]?|lta|ksi|na|t?ta|[aent]|en|iden|hin)?",
    "Hungarian": "[aeo]?k?(?:[aeo]?t|[aeo]n|b[ae]n?|n[ae]k|[brt]ol|r[ae]|h[eo]z|v?[ae]l)? j?[aei]",
    "Turkish": "[kgpbtdc]?(?:l[ae]r)?(?:s?[iu](?:[mn](?:[iu]z)?)?)?"
    "(?:n?[dt][ae](?:n|ki)?|[ny]?[aeiu]|n?[iu]n|y?l[ae])? m[ae]k? [iu]yor [dt][iu]",
    # The short i has become a plain one, and the final sigma too.
    "Cyrillic": "(?:[ое]?[кц]|[аяуюие]{0,2}(?:щ|вш|нн?|м))?[аеиоуыьэюяіє]{0,3}"
    "(?:[мхв]|м[иуа]|г[оа]|т[аеоь]?|л[аио]?|шь|н[аоы]?)?(?:ся|сь)?",
    "Greek": "(?:σ|τ|θ|θηκ)?[αεηιουω]{0,2}(?:[σν]|μ[εα]|ν?τ[αεο][ισ]?|των)?",
    "other scripts": "[^\x00-\u052f]{1,2}",
}
# After three Latin letters, most endings would only make another English word: the t of cart.
AFTER_THREE_LETTERS = "[aeiou] e[mnrt] ern o[mw] ami ach ie l[ae]r.* [iu]n d[ae]n? i?(?:ss|st|ll)a"

# Korean particles. The second kind also ends many nouns.
PARTICLES, DOUBTFUL_PARTICLES = "은는을를에", "이가의와과도로"
# Arabic and Hebrew write the article as part of the word. By their letters:
ARTICLES = {"[\u0620-\u064a]": "\u0627\u0644", "[\u05d0-\u05ea]": "\u05d4"}

# Whole English words, which are short for nothing: `time` is no form of `timeout`.
WHOLE_WORDS = frozenset(
    """back band bank bare base batch bind black block blue board body book boot both break brief
    call care case cast chat check child class clean clear click clip close code cold come copi core
    cost count cover cross dark dash data date dead deep disk door down draw drop each earli east
    even ever everi face fact fail fall fast feed file fill find fine fire first five flag flat flow
    fold font foot fore fork form four frame free front full game gate give good great green grid
    ground half hand hard hash head heart help here high hold home hook host hour hunt idea just
    keep kind land last late lead leaf left less life light like line link list live load lock long
    look loop lower made mail main make mani mark mean media mile mind miss mode more most move much
    must name near need news next node none note once onli open other over pack page pair part parti
    pass past path pick pipe place plain plan play plug point pool port post press print pull pure
    push rain rang rate read real rest right ring road role roll room root round rule safe same save
    scan screen seed self send shop short show shut side sign site size slow snap soft some sort
    spin stack stand star start stay step stop store such super take talk task team tell test text
    thing three through time tool trace track tree true turn type under unit upper user view wait
    walk water week well white wide wild wind wire word work write year zero
    """.split()  # noqa: SIM905
)
# What programmers cut to less than four letters, or to no beginning of the word.
CLIPPED = {
    "app": "applic",
    "arg": "argument",
    "cfg": "configur",
    "cmd": "command",
    "ctx": "context",
    "db": "databas",
    "dep": "depend",
    "dev": "develop",
    "dir": "directori",
    "doc": "document",
    "env": "environ",
    "err": "error",
    "gen": "generat",
    "idx": "index",
    "img": "imag",
    "lib": "librari",
    "max": "maximum",
    "mem": "memori",
    "min": "minimum",
    "msg": "messag",
    "num": "number",
    "opt": "option",
    "pkg": "packag",
    "ref": "refer",
    "req": "request",
    "src": "sourc",
    "str": "string",
    "tmp": "temporari",
    "txn": "transact",
    "var": "variabl",
}
