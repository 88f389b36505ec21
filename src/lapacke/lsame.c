// The one routine that the wrappers need of LAPACK beside those that semblas takes.

int lsame_(const char* a, const char* b);

int lsame_(const char* a, const char* b) { return (*a | ('a' - 'A')) == (*b | ('a' - 'A')); }
