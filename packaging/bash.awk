# Writes the completion for bash from the output of list-options.
BEGIN { FS = "|" }

$1 == "command" {
    names[++count] = $2
    all = all (count > 1 ? " " : "") $2
}

$1 == "option" {
    options[count] = options[count] " --" $3
    if ($4 != "" && $4 !~ /^\[/)
        valued[count] = valued[count] " --" $3 ($2 == "" ? "" : " -" $2)
    if ($4 ~ /\037/) {
        gsub(/\037/, " ", $4)
        choices = choices "    '" names[count] " --" $3 "') options='" $4 "' ;;\n"
    }
}

END {
    print "# Made from the help of ktrace. Where nothing else fits, bash completes file names."
    print "_ktrace() {"
    print "    local word=${COMP_WORDS[COMP_CWORD]} options='' valued='' i"
    print "    COMPREPLY=()"
    print "    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then"
    print "        mapfile -t COMPREPLY < <(compgen -W '" all " --help --version' -- \"$word\")"
    print "        return"
    print "    fi"
    print "    for ((i = 2; i < COMP_CWORD; i++)); do"
    print "        [[ ${COMP_WORDS[i]} == -- ]] || continue"
    print "        if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi"
    print "        return"
    print "    done"
    print "    case \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]}\" in\n" choices "    esac"
    print "    if [[ $options ]]; then"
    print "        mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")"
    print "        return"
    print "    fi"
    print "    case ${COMP_WORDS[1]} in"
    for (i = 1; i <= count; i++)
        print "    " names[i] ") options='" options[i] "' valued='" valued[i] " ' ;;"
    print "    esac"
    print "    if [[ $word == -* && $valued != *\" ${COMP_WORDS[COMP_CWORD - 1]} \"* ]]; then"
    print "        mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")"
    print "    fi"
    print "}"
    print "complete -o default -F _ktrace ktrace"
}
