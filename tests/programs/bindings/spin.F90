! Spins on many requests of which one is left, and prints the CPU seconds. It is built by its test.
program spin
  include 'mpif.h'
  integer :: error, value, requests(64), round, i
  logical :: done
  real :: began, now
  call MPI_Init(error)
  requests = MPI_REQUEST_NULL
  call MPI_Irecv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), error)
  call cpu_time(began)
  now = began
  do while (now - began < 0.5)
    do round = 1, 100
      do i = 1, size(requests)
        call MPI_Test(requests(i), done, MPI_STATUS_IGNORE, error)
      end do
    end do
    call cpu_time(now)
  end do
  print *, now - began
  call MPI_Cancel(requests(1), error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
