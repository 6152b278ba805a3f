# Packs the finished tree of deploy/portable/build, in a form that rpm 4.11 reads.
%global __os_install_post %{nil}
%global _binary_payload w6.gzdio
%global _build_id_links none
%define _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
# Tasks must never find these missing. rpm does not delete a file that is a ghost and a setting,
# so they are put in place from copies, and a removal swaps each for its stub in one step.
%global stubbed /usr/lib/libmpiwatch.so /usr/lib/libmpiwatch-openmp.so /usr/share/mpiwatch/task-prolog
%global copies /usr/lib/mpiwatch/for-jobs

Name: mpiwatch
Version: %{version}
Release: 1
Summary: Always-on MPI performance collection
License: Apache-2.0
# The bundled libraries are ours alone, so no other package may count on them.
AutoReqProv: no
Requires: glibc >= 2.17
Requires(post): coreutils gawk shadow-utils
Requires(preun): coreutils
Requires(postun): coreutils

%description
The hook, its launcher, the node's agent and aggctl. The bundled libraries have their own licences,
in /usr/share/doc/mpiwatch/licenses.

%package aggregator
Summary: The aggregator of mpiwatch
AutoReqProv: no
Requires: mpiwatch = %{version}-%{release}

%description aggregator
The daemon that stores a site's runs and answers aggctl.

%install
cp -r %{tree} %{buildroot}/usr
mkdir %{buildroot}%{copies}
for file in %{stubbed}; do
    cp -p %{buildroot}$file %{buildroot}%{copies}
done

%post -f %{scripts}/node/postinst
for file in %{stubbed}; do
    cp -p %{copies}/$(basename $file) $file.new && mv -f $file.new $file
done

%preun -f %{scripts}/node/prerm
%postun -f %{scripts}/node/postrm
%post aggregator -f %{scripts}/aggregator/postinst
%preun aggregator -f %{scripts}/aggregator/prerm
%postun aggregator -f %{scripts}/aggregator/postrm

%files
/usr/bin/*
%ghost %config /usr/lib/libmpiwatch.so
%ghost %config /usr/lib/libmpiwatch-openmp.so
/usr/lib/mpiwatch
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/lib/tmpfiles.d/*
/usr/share/bash-completion/completions/*
/usr/share/doc/mpiwatch
/usr/share/man/man?/*
%dir /usr/share/mpiwatch
/usr/share/mpiwatch/old-systemd
/usr/share/mpiwatch/setup-services
%ghost %config /usr/share/mpiwatch/task-prolog
%exclude /usr/bin/mpiwatch-aggregatord
%exclude /usr/lib/systemd/system/mpiwatch-aggregatord.*
%exclude /usr/share/*/*/mpiwatch-aggregatord*

%files aggregator
/usr/bin/mpiwatch-aggregatord
/usr/lib/systemd/system/mpiwatch-aggregatord.*
/usr/share/*/*/mpiwatch-aggregatord*
/usr/share/mpiwatch/monitoring
