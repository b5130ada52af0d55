// Stands for the headers whose device part is built into both devices, and for those that only host code
// uses. src/source/includes.c lists them.
