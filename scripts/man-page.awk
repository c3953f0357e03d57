# Rewrites a page of docs/ as the Markdown of a manual page, for scripts/make-man-pages.
# Tables become definition lists, which fit a narrow terminal, and links become references.

function reference(target) {
    sub(/#.*/, "", target)
    if (target == "lists.md" || target == "conditions.md") {
        return name == "bloomgate-list" ? "" : " (see **bloomgate-list**(5))"
    }
    if (target ~ /\.md$/) return " (see *" target "*)"
    return ""
}

function without_links(text,    link, parts, after) {
    while (match(text, /\[[^][]+\]\([^)]+\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        after = substr(text, RSTART + RLENGTH)
        split(link, parts, /\]\(/)
        text = substr(text, 1, RSTART - 1) parts[1] reference(parts[2]) after
    }
    return text
}

function split_row(row, cells) {
    gsub(/^\| *| *\|$/, "", row)
    return split(row, cells, / *\| */)
}

# A table of settings needs no heading. Any other has it as its first item.
function print_heading() {
    if (headings[1] == "Key") return
    print "*" headings[1] "*"
    printf ": *%s", headings[2]
    for (column = 3; column <= columns; column++) printf "; %s", tolower(headings[column])
    print "*\n"
}

function print_row(cells,    text) {
    if (headings[2] == "Default") {
        text = cells[3] "."
        if (cells[2] != "") text = text " Default: " cells[2] "."
    } else {
        text = cells[2] "."
        for (column = 3; column <= columns; column++) {
            if (cells[column] != "") text = text " " headings[column] ": " cells[column] "."
        }
    }
    print cells[1] "\n: " text "\n"
}

/^```/ { in_code = !in_code }
in_code || /^```/ { print; next }

/^# / { print "# NAME\n\n" name " - " summary "\n\n# DESCRIPTION"; next }
/^## .*`/ { gsub(/`/, ""); print; next }
/^## / { print toupper(substr($0, 2)); next }

{ $0 = without_links($0) }
/^\|-/ { next }
/^\|/ && !columns { columns = split_row($0, headings); print_heading(); next }
/^\|/ { split_row($0, cells); print_row(cells); next }
{ columns = 0; print }

END {
    print "\n# SEE ALSO\n\n**bloomgate**(1), **" other "**(5)\n"
    print "The *.md* files are in */usr/share/doc/bloomgate/docs*."
}
