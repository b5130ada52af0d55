# Writes each block of code in the given pages to the folder `out`, named by its page and its heading:
#   page.heading.c     a whole program
#   page.heading.cu    device code, from a block marked cuda
#   page.heading.inc   statements. Their includes, types and static functions go to page.h instead.
# Later blocks under one heading get .2, .3 and so on.
function slug(text) {
    text = tolower(text)
    gsub(/[^a-z0-9]+/, "_", text)
    gsub(/^_|_$/, "", text)
    return text
}

function write_block(    name, file, i, outside) {
    name = out "/" page "." heading
    if (++seen[name] > 1)
        name = name "." seen[name]
    file = name (language == "cuda" ? ".cu" : whole ? ".c" : ".inc")
    printf "" > file
    for (i = 1; i <= count; i++) {
        if (file ~ /inc$/ && lines[i] ~ /^(#include|typedef|static|KILN_SHARED)/)
            outside = 1
        print lines[i] > (outside ? out "/" page ".h" : file)
        if (lines[i] ~ /^(#include|}|[a-zK].*[;}] *(\/\*.*)?$)/)
            outside = 0
    }
    close(file)
}

FNR == 1 {
    page = FILENAME
    gsub(/^.*\/|[.]md$/, "", page)
    page = slug(page)
}

/^```/ {
    if (inside && (language == "c" || language == "cuda"))
        write_block()
    inside = !inside
    language = substr($0, 4)
    count = whole = 0
    next
}

inside {
    lines[++count] = $0
    whole = whole || /^int main/
}

!inside && /^#/ { heading = slug($0) }
