# Writes ktrace(1) from the output of list-options, around the fixed text of man.roff.
BEGIN { FS = "|" }

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/\037/, "|", text)
    return "\\&" text
}

NR == FNR && $1 == "command" {
    commands = commands ".SS " roff("ktrace " $2 " " $3) "\n" roff($4) ".\n"
}

NR == FNR && $1 == "option" && $3 != "help" {
    value = $4 ~ /^\[/ ? "[=" substr($4, 2) : $4 == "" ? "" : " " $4
    form = ($2 == "" ? "" : "-" $2 ", ") "--" $3
    commands = commands ".TP\n\\fB" roff(form) "\\fI" roff(value) "\\fR\n" roff($5) "\n"
}

NR != FNR {
    sub(/@VERSION@/, version)
    printf "%s", $0 == "@COMMANDS@" ? commands : $0 "\n"
}
