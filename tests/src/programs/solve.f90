! solve N: multiplies matrices of order N, solves a small system, and fails if either is wrong.
program solve
  implicit none
  double precision, allocatable :: a(:, :), c(:, :)
  double precision :: m(2, 2) = reshape([1, 4, 2, 4], [2, 2]), x(2) = [5, 12]
  double precision, external :: ddot
  integer, external :: ilaenv
  integer :: n, pivots(2), info
  character(16) :: argument

  call get_command_argument(1, argument)
  read (argument, *) n
  allocate (a(n, n), c(n, n), source=2d0)
  call dgemm('No transpose', 'Transpose', n, n, n, 1d0, a, n, a, n, 0d0, c, n)
  if (any(c /= 4 * n)) error stop 'dgemm'
  call dgesv(2, 1, m, 2, pivots, x, 2, info)
  if (info /= 0 .or. ddot(2, x, 1, x, 1) /= 5) error stop 'dgesv'
  ! It reads the hidden length of its second argument.
  if (ilaenv(1, 'DGETRF', ' ', n, n, -1, -1) /= 64) error stop 'ilaenv'
end program
