! Spins in four ways, each in a region of its own, and prints their CPU seconds. Of the requests
! that it tests in turn only one is left. It is built by its test.
program spin
  include 'mpif.h'
  integer :: error, values(26), pending(26), requests(64), region, round, i
  integer(8) :: ticks
  logical :: done
  real :: began, now
  call MPI_Init(error)
  do i = 1, size(pending)
    call MPI_Irecv(values(i), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, pending(i), error)
  end do
  requests = MPI_REQUEST_NULL
  requests(1) = pending(1)
  do region = 5, 8
    call MPI_Pcontrol(region)
    call cpu_time(began)
    now = began
    do while (now - began < 0.3)
      do round = 1, 100
        do i = 1, size(requests)
          select case (region)
          case (5)
            call MPI_Test(requests(i), done, MPI_STATUS_IGNORE, error)
          case (6)
            call MPI_Iprobe(0, 1, MPI_COMM_WORLD, done, MPI_STATUS_IGNORE, error)
          case (7)
            call MPI_Testall(size(pending), pending, done, MPI_STATUSES_IGNORE, error)
          case (8)
            call MPI_Iprobe(0, 1, MPI_COMM_WORLD, done, MPI_STATUS_IGNORE, error)
            call system_clock(ticks)
          end select
        end do
      end do
      call cpu_time(now)
    end do
    call MPI_Pcontrol(-region)
    print *, now - began
  end do
  do i = 1, size(pending)
    call MPI_Cancel(pending(i), error)
    call MPI_Wait(pending(i), MPI_STATUS_IGNORE, error)
  end do
  call MPI_Finalize(error)
end program
