! An ordinary program, which knows nothing of GPUs: the transition probabilities of a Markov chain
! after more and more steps. Each product uses the same matrix P and the result of the one before.
!
! usage: markov ORDER
program markov
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
  implicit none
  external :: dgemm

  integer, parameter :: rounds = 5
  real(real64), allocatable :: p(:, :), x(:, :), y(:, :), payoff(:)
  character(len=16) :: argument
  integer(int64) :: start, finish, rate
  integer :: n, i, j, round

  call get_command_argument(1, argument)
  read (argument, *) n
  allocate (p(n, n), x(n, n), y(n, n))

  ! A walk that prefers short moves and drifts upward. Column j holds the chances from state j.
  do j = 1, n
    p(:, j) = [(merge(2, 1, i > j) / (1 + real(i - j, real64)**2), i = 1, n)]
    p(:, j) = p(:, j) / sum(p(:, j))
  end do
  payoff = [(1 + sin(real(i, real64)), i = 1, n)]
  x = p

  call system_clock(start, rate)
  do round = 1, rounds
    call dgemm('N', 'N', n, n, n, 1d0, p, n, x, n, 0d0, y, n)
    call dgemm('N', 'N', n, n, n, 1d0, p, n, y, n, 0d0, x, n)
  end do
  call system_clock(finish)
  write (error_unit, '(i0, a, f8.3, a)') 2 * rounds, ' products took', &
    real(finish - start, real64) / real(rate, real64), ' s'

  print '(a, es23.15)', 'chance_of_return ', sum([(x(i, i), i = 1, n)]) / n
  print '(a, es23.15)', 'expected_payoff  ', sum([(sum(payoff * x(:, j)) * j, j = 1, n)]) / n / n
  print '(a, es23.15)', 'concentration    ', sum(x**2) / n
end program markov
