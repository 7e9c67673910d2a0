"""xDSL's lexer, made quick on common tokens and on megabytes of hexadecimal digits."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Position, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_COMMON = re.compile(
    r"""\s*+(?:
        (?P<BARE_IDENT>[a-zA-Z_][\w$.]*)
      | (?P<PERCENT_IDENT>%(?:\d+|[a-zA-Z$._-][\w$.-]*))
      | (?P<COLON>:) | (?P<COMMA>,) | (?P<EQUAL>=) | (?P<LESS><) | (?P<GREATER>>)
      | (?P<L_PAREN>\() | (?P<R_PAREN>\)) | (?P<L_SQUARE>\[) | (?P<R_SQUARE>\])
    )""",
    re.ASCII | re.VERBOSE,
)
_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9a-fA-F]{2})*+"')
_KINDS = {number: MLIRTokenKind[name] for name, number in _COMMON.groupindex.items()}


class Lexer(MLIRLexer):
    def lex(self) -> MLIRToken:
        match = _COMMON.match(self.input.content, self.pos)
        if match is None or (group := match.lastindex) is None:
            return super().lex()
        start, self.pos = match.span(group)
        return Token(_KINDS[group], Span(start, self.pos, self.input))

    def _lex_string_literal(self, start_pos: Position) -> MLIRToken:
        text = self.input.content
        end = text.find('"', start_pos + 1)
        # Searching for each character is many times faster than a regular expression.
        if end > 0 and all(text.find(special, start_pos, end) < 0 for special in "\\\n"):
            self.pos = end + 1
            return Token(MLIRTokenKind.STRING_LIT, Span(start_pos, self.pos, self.input))
        # xDSL's pattern takes exponential time to find that a string never ends.
        if not _STRING.match(text, start_pos):
            message = 'this string is not closed, or has a bad escape: end it with ", on its line'
            raise ParseError(Span(start_pos, start_pos + 1, self.input), message)
        token = super()._lex_string_literal(start_pos)
        # MLIR prints accents as escaped UTF-8, which xDSL takes for binary data.
        content = StringLiteral.from_span(token.span).bytes_contents
        is_text = content.decode(errors="ignore").encode() == content
        return Token(MLIRTokenKind.STRING_LIT, token.span) if is_text else token
