! Tests on two lines, in quick succession. It is built by its test.
program polls
  include 'mpif.h'
  integer :: error, value, request, round, i
  logical :: done
  call MPI_Init(error)
  call MPI_Irecv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, error)
  do round = 1, 1000
    do i = 1, 7
      call MPI_Test(request, done, MPI_STATUS_IGNORE, error)
    end do
    do i = 1, 3
      call MPI_Test(request, done, MPI_STATUS_IGNORE, error)
    end do
  end do
  call MPI_Cancel(request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
