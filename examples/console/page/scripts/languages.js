// The languages that a function can be written in here, by the name of their runtime.

/** @type {Record<string, {title: string, starter: string}>} */
export const LANGUAGES = {
  python: { title: "Python", starter: 'def main():\n    return "Hello, world!\\n"\n' },
  nodejs: {
    title: "Node.js",
    starter: 'module.exports = async function (context) {\n  return { status: 200, body: "Hello, world!\\n" };\n};\n',
  },
  binary: { title: "Shell", starter: '#!/bin/sh\necho "Hello, world!"\n' },
  go: {
    title: "Go",
    starter:
      'package main\n\nimport "net/http"\n\nfunc Handler(writer http.ResponseWriter, request *http.Request) {\n' +
      '\twriter.Write([]byte("Hello, world!\\n"))\n}\n',
  },
  ruby: { title: "Ruby", starter: 'def handler\n  "Hello, world!\\n"\nend\n' },
  php: {
    title: "PHP",
    starter: '<?php\nfunction handler($context) {\n    $context["response"]->getBody()->write("Hello, world!\\n");\n}\n',
  },
  perl: { title: "Perl", starter: 'return sub {\n    return "Hello, world!\\n";\n};\n' },
};

/** @param {string | null} language */
export function languageTitle(language) {
  return LANGUAGES[language ?? ""]?.title ?? language ?? "Custom";
}
