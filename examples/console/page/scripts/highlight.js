// Splits code into coloured tokens. It knows comments, strings, numbers and keywords, not grammar.

/** @typedef {{kind: string, text: string}} Token */

const HASH_COMMENT = /(?<![$\w{])#.*/.source;
const SLASH_COMMENT = /\/\/.*|\/\*[^]*?(?:\*\/|$)/.source;
const QUOTED = /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/.source;
const TRIPLE_QUOTED = /"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)/.source;
const BACK_QUOTED = /`(?:\\[^]|[^`\\])*`?/.source;
const NUMBER = /\b\d\w*(?:\.\d+)?/.source;
const VARIABLE = /[$@][A-Za-z_]\w*/.source;
const WORD = /[A-Za-z_]\w*/.source;

const COMMON_KEYWORDS = "if else for while break continue return true false";

/**
 * @param {string} comment
 * @param {string} string
 * @param {string} keywords
 */
function grammar(comment, string, keywords) {
  const groups = Object.entries({ comment, string, number: NUMBER, variable: VARIABLE, word: WORD });
  return {
    pattern: new RegExp(groups.map(([name, source]) => `(?<${name}>${source})`).join("|"), "g"),
    keywords: new Set(`${COMMON_KEYWORDS} ${keywords}`.split(" ")),
  };
}

const PYTHON = grammar(
  HASH_COMMENT,
  `${TRIPLE_QUOTED}|${QUOTED}`,
  "and as assert async await class def del elif except False finally from global import in is lambda None " +
    "nonlocal not or pass raise True try with yield",
);

const BRACES = grammar(
  SLASH_COMMENT,
  `${BACK_QUOTED}|${QUOTED}`,
  "async await case catch chan class const default defer do echo enum export extends finally fn foreach from func " +
    "function go impl import in instanceof interface let match mut namespace new nil null of package private pub " +
    "public range select static struct switch this throw try type typeof undefined use using var void yield",
);

const SCRIPT = grammar(
  HASH_COMMENT,
  QUOTED,
  "begin case class def do done echo elif elsif end ensure esac exit export fi foreach in local module my nil " +
    "our printf read require rescue self sub then unless until use when yield",
);

/** @type {Record<string, ReturnType<typeof grammar>>} */
const GRAMMARS = { python: PYTHON, "python-fastapi": PYTHON, binary: SCRIPT, ruby: SCRIPT, perl: SCRIPT };

/**
 * @param {string} code
 * @param {string | null} language
 * @returns {Token[][]} The tokens of each line.
 */
export function highlight(code, language) {
  const { pattern, keywords } = GRAMMARS[language ?? ""] ?? BRACES;
  /** @type {Token[][]} */
  const lines = [[]];
  /**
   * @param {string} kind
   * @param {string} text
   */
  function add(kind, text) {
    text.split("\n").forEach((part, index) => {
      if (index > 0) lines.push([]);
      if (part) lines[lines.length - 1].push({ kind, text: part });
    });
  }

  let position = 0;
  for (const { 0: text, index, groups = {} } of code.matchAll(pattern)) {
    let kind = Object.keys(groups).find((name) => groups[name] !== undefined) ?? "";
    if (kind === "word" && keywords.has(text)) kind = "keyword";
    if (kind === "word" && code[index + text.length] === "(") kind = "call";
    if (kind === "word") continue;
    add("", code.slice(position, index));
    add(kind, text);
    position = index + text.length;
  }
  add("", code.slice(position));
  return lines;
}
