# Reads source file names and prints a portable make rule for each: the project headers that it
# includes, directly or not, and for CUDA the recipe (R's Makeconf resets suffix rules).

function readable(path,    line, status) {
  if (path in exists) return exists[path]
  status = (getline line < path)
  close(path)
  return exists[path] = (status >= 0)
}

function scan(path,    line, name, folder, names, count, i) {
  if (path in seen) return
  seen[path] = 1
  needs = needs " " path
  folder = path
  sub(/[^\/]*$/, "", folder)
  while ((getline line < path) > 0) {
    if (line !~ /^#include ("|<warpbio\/)/) continue
    name = substr(line, 11)
    sub(/[">].*/, "", name)
    names[++count] = name
  }
  close(path)
  for (i = 1; i <= count; i++) {
    if (readable(folder names[i])) scan(folder names[i])
    else if (readable(names[i])) scan(names[i])
    else if (readable("../inst/include/" names[i])) scan("../inst/include/" names[i])
  }
}

{
  split("", seen)
  needs = ""
  scan($0)
  object = $0
  sub(/\.[a-z]*$/, ".o", object)
  print object ":" needs " build_flags"
  if ($0 ~ /\.cu$/) print "\t$(NVCC) $(NVCC_FLAGS) $(INCLUDES) -c " $0 " -o " object
}
