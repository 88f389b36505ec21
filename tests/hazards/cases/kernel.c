/* The kernel, not the program's own instructions, writes an operand or reads a result. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hazards.h"

enum { COLUMN_BYTES = N * sizeof(double) };

/* Plans new values for a square and returns a file of them. */
static int file_of_new_values(struct matrix m) {
  plan(m);
  return file_holding(m.model, BYTES);
}

struct transfer {
  int fd;
  void* bytes;
};

static void* feed(void* transfer) {
  struct transfer* t = transfer;
  write_all(t->fd, t->bytes, BYTES);
  return NULL;
}

static void* drain(void* transfer) {
  struct transfer* t = transfer;
  read_all(t->fd, t->bytes, BYTES);
  return NULL;
}

/* ---- The kernel writes ---- */

static void read_operand(void) {
  struct product p = primed(NULL, NULL);
  CHECK(read(file_of_new_values(p.a), p.a.data, BYTES) == BYTES);
  CHECK_PRODUCT(p);
}

static void pread_part_of_unread_result(void) {
  struct product p = primed(NULL, NULL);
  struct matrix columns = block(p.c, 0, 101, N, 7);
  plan(columns);
  int fd = file_holding(p.c.model, BYTES);
  CHECK(pread(fd, columns.data, 7 * COLUMN_BYTES, 101 * COLUMN_BYTES) == 7 * COLUMN_BYTES);
  CHECK_PRODUCT(p);
}

static void readv_two_operands(void) {
  struct product p = primed(NULL, NULL);
  int fd = file_of_new_values(p.a);
  plan(p.b);
  CHECK(pwrite(fd, p.b.model, BYTES, BYTES) == BYTES);
  struct iovec parts[] = {{p.a.data, BYTES}, {p.b.data, BYTES}};
  CHECK(readv(fd, parts, 2) == 2 * BYTES);
  CHECK_PRODUCT(p);
}

static void recv_operand(void) {
  struct product p = primed(NULL, NULL);
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  plan(p.b);
  struct transfer source = {ends[0], p.b.model};
  pthread_t sender = start_thread(feed, &source);
  CHECK(recv(ends[1], p.b.data, BYTES, MSG_WAITALL) == BYTES);
  join_thread(sender);
  CHECK_PRODUCT(p);
}

/* stdio hands a large block straight to the kernel, through a read that cannot be interposed. */
static void fread_operand(void) {
  struct product p = primed(NULL, NULL);
  FILE* file = fdopen(file_of_new_values(p.a), "rb");
  CHECK(file && fread(p.a.data, 1, BYTES, file) == BYTES);
  CHECK_PRODUCT(p);
}

/* The device writes the pages itself. */
static void direct_read_operand(void) {
  struct product p = {square_at(NULL), square_at(NULL), square_at(NULL)};
  struct matrix next = matrix_at(p.a.data, N, N);
  int fd = file_of_new_values(next);
  if (fcntl(fd, F_SETFL, O_DIRECT) != 0 || pread(fd, map_pages(BYTES), BYTES, 0) != BYTES)
    skip("the file system has no O_DIRECT");
  prime(p);
  CHECK(pread(fd, p.a.data, BYTES, 0) == BYTES);
  p.a = next;
  CHECK_PRODUCT(p);
}

static ssize_t write_process(pid_t process, void* there, void* here, size_t count) {
  return process_vm_writev(process, &(struct iovec){here, count}, 1, &(struct iovec){there, count},
                           1, 0);
}

static ssize_t read_process(pid_t process, void* there, void* here, size_t count) {
  return process_vm_readv(process, &(struct iovec){here, count}, 1, &(struct iovec){there, count},
                          1, 0);
}

static void need_access_to(pid_t process) {
  static char probe;
  if (read_process(process, &probe, &probe, 1) != 1) skip("process_vm_readv is not allowed");
}

static void vm_writev_own_operand(void) {
  need_access_to(getpid());
  struct product p = primed(NULL, NULL);
  plan(p.a);
  CHECK(write_process(getpid(), p.a.data, p.a.model, BYTES) == BYTES);
  CHECK_PRODUCT(p);
}

/* A child that has called BLAS and waits for its parent; MPI ranks on one node exchange matrices
 * like this. */
struct peer {
  pid_t pid;
  int fd;
};

/* The child computes C = A*B, waits, and then checks a product in which A's memory should hold
 * `next_a`, and the first columns of C `next_c`. */
static struct peer start_peer(struct product p, struct matrix next_a, struct matrix next_c) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  struct peer peer = {fork_child(), ends[0]};
  if (peer.pid == 0) {
    close(ends[0]);
    await(ends[1]);
    prime(p);
    gemm(1, p.a, p.b, 0, p.c);
    notify(ends[1]);
    await(ends[1]);
    p.a = next_a;
    for (int i = 0; i < next_c.rows * next_c.cols; i++) p.c.model[i] = next_c.model[i];
    CHECK_PRODUCT(p);
    _exit(0);
  }
  close(ends[1]);
  need_access_to(peer.pid);
  notify(peer.fd);
  await(peer.fd);
  return peer;
}

static void finish_peer(struct peer peer) {
  notify(peer.fd);
  CHECK(status_of(peer.pid) == 0);
}

static void vm_writev_child_operand(void) {
  struct product p = {square_at(NULL), square_at(NULL), square_at(NULL)};
  struct matrix next = matrix_at(p.a.data, N, N);
  plan(next);
  struct peer peer = start_peer(p, next, (struct matrix){0});
  CHECK(write_process(peer.pid, p.a.data, next.model, BYTES) == BYTES);
  finish_peer(peer);
}

static void vm_writev_part_of_child_result(void) {
  struct product p = {square_at(NULL), square_at(NULL), square_at(NULL)};
  struct matrix next = matrix_at(p.c.data, N, 101);
  plan(next);
  struct peer peer = start_peer(p, p.a, next);
  CHECK(write_process(peer.pid, p.c.data, next.model, 101 * COLUMN_BYTES) == 101 * COLUMN_BYTES);
  finish_peer(peer);
}

/* ---- The kernel reads ---- */

static void write_result(void) {
  int fd = scratch_file();
  struct product p = primed(NULL, NULL);
  CHECK(write(fd, p.c.data, BYTES) == BYTES);
  CHECK_COPY(p.c, contents_of(fd, BYTES));
  CHECK_PRODUCT(p);
}

static void fwrite_result(void) {
  FILE* file = fdopen(scratch_file(), "wb");
  struct product p = primed(NULL, NULL);
  CHECK(file && fwrite(p.c.data, 1, BYTES, file) == BYTES && fflush(file) == 0);
  CHECK_COPY(p.c, contents_of(fileno(file), BYTES));
  CHECK_PRODUCT(p);
}

static void send_result(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  struct transfer received = {ends[1], map_pages(BYTES)};
  pthread_t receiver = start_thread(drain, &received);
  struct product p = primed(NULL, NULL);
  CHECK(send(ends[0], p.c.data, BYTES, 0) == BYTES);
  join_thread(receiver);
  CHECK_COPY(p.c, received.bytes);
  CHECK_PRODUCT(p);
}

/* The pipe holds the result's own pages, not a copy. */
static void vmsplice_result(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  struct transfer received = {ends[0], map_pages(BYTES)};
  pthread_t receiver = start_thread(drain, &received);
  struct product p = primed(NULL, NULL);
  for (size_t done = 0; done < BYTES;) {
    ssize_t spliced =
        vmsplice(ends[1], &(struct iovec){(char*)p.c.data + done, BYTES - done}, 1, 0);
    CHECK(spliced > 0);
    done += spliced;
  }
  join_thread(receiver);
  CHECK_COPY(p.c, received.bytes);
  CHECK_PRODUCT(p);
}

static void raw_write_result(void) {
  int fd = scratch_file();
  struct product p = primed(NULL, NULL);
  CHECK(raw_syscall(SYS_write, fd, p.c.data, BYTES) == BYTES);
  CHECK_COPY(p.c, contents_of(fd, BYTES));
  CHECK_PRODUCT(p);
}

static void vm_readv_child_result(void) {
  struct product p = {square_at(NULL), square_at(NULL), square_at(NULL)};
  void* copy = map_pages(BYTES);
  struct peer peer = start_peer(p, p.a, (struct matrix){0});
  CHECK(read_process(peer.pid, p.c.data, copy, BYTES) == BYTES);
  model_gemm(1, p.a, p.b, 0, p.c);
  CHECK_COPY(p.c, copy);
  finish_peer(peer);
}

const struct hazard hazards[] = {
    CASE(read_operand),
    CASE(pread_part_of_unread_result),
    CASE(readv_two_operands),
    CASE(recv_operand),
    CASE(fread_operand),
    CASE(direct_read_operand),
    CASE(vm_writev_own_operand),
    CASE(vm_writev_child_operand),
    CASE(write_result),
    CASE(fwrite_result),
    CASE(send_result),
    CASE(vmsplice_result),
    BYPASS_CASE(raw_write_result),
    BYPASS_CASE(vm_writev_part_of_child_result),
    BYPASS_CASE(vm_readv_child_result),
    END_OF_CASES,
};
