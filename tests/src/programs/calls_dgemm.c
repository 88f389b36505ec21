// Needs dgemm_, for linking in different ways. It is never run.
void dgemm_(void);
void xerbla_(void) {}

int main(void) { dgemm_(); }
