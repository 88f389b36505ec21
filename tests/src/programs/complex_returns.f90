! Prints what the functions that return a complex number give.
program complex_returns
  implicit none
  complex(8), external :: zdotc, zdotu, zladiv
  complex(4), external :: cdotc, cdotu, cladiv
  complex(8) :: z(2) = [(1, 2), (3, 4)]
  complex(4) :: c(2) = [(1, 2), (3, 4)]
  print '(6f6.1)', zdotc(2, z, 1, z, 1), zdotu(2, z, 1, z, 1), zladiv(z(2), z(1))
  print '(6f6.1)', cdotc(2, c, 1, c, 1), cdotu(2, c, 1, c, 1), cladiv(c(2), c(1))
end program
