# Writes the completion for zsh from the output of list-options.
BEGIN { FS = "|" }

# For use between single quotes, in a field of an _arguments or _describe specification.
function escape(text) {
    gsub(/\[|\]|:|\\/, "\\\\&", text)
    gsub(/'/, "'\"'\"'", text)
    gsub(/\037/, "|", text)
    return text
}

function add(form) {
    specs[count] = specs[count] "        '*" form "[" escape($5) "]" argument "' \\\n"
}

$1 == "command" {
    names[++count] = $2
    summaries = summaries "        '" $2 ":" escape($4) "'\n"
    operands[count] = $3 ~ /-- PROGRAM/ ? "'*::program:_normal'" : "'*:file:_files'"
}

$1 == "option" {
    optional = $4 ~ /^\[/
    action = $4 == "DIR" ? "_files -/" : $4 ~ /PATH|FILE|TRACE/ ? "_files" : " "
    if ($4 ~ /\037/) {
        action = "(" $4 ")"
        gsub(/\037/, " ", action)
    }
    argument = $4 == "" ? "" : (optional ? "::" : ":") escape($4) ":" action
    add("--" $3 ($4 == "" ? "" : optional ? "=-" : "="))
    if ($2 != "")
        add("-" $2 ($4 == "" ? "" : "+"))
}

END {
    print "#compdef ktrace"
    print "# Made from the help of ktrace."
    print "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then"
    print "    local -a summaries=(\n" summaries "    )"
    print "    _describe command summaries"
    print "    return"
    print "fi"
    print "shift words"
    print "((CURRENT--))"
    print "case $words[1] in"
    for (i = 1; i <= count; i++)
        print names[i] ")\n    _arguments -S \\\n" specs[i] "        " operands[i] "\n    ;;"
    print "esac"
}
