# Build with `rpmbuild -tb` on the release tarball.
# It uses none of a distribution's own macros. The packages' names are Fedora's.
%global unitdir %{_prefix}/lib/systemd/system
%global units perfcountd.socket perfcountd.service perfcount-tables.path
%global exporter_units perfcount-exporter.socket perfcount-exporter.service

Name:           perfcount
Version:        0.1.0
Release:        1%{?dist}
Summary:        Performance counters for users without privileges
# perfcount-report is linked statically with the demanglers of libiberty.
License:        MIT AND LGPL-2.0-or-later
Source0:        perfcount-%{version}.tar.xz

BuildRequires:  binutils-devel
BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  libpfm-devel
BuildRequires:  meson >= 1.0.0
BuildRequires:  pkgconfig(json-c) >= 0.16
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libevent_core)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  scdoc
# SQLite and libpfm are loaded when they are first needed, so rpm does not find them by itself.
Requires:       sqlite-libs
Recommends:     libpfm
Recommends:     perf
Requires(post): systemd

%description
perfcountd holds Linux's performance counters and serves their values over a
local socket to those whom the administrator allows, so that
perf_event_paranoid can stay as it is. The package also has the perfcount
client, and an exporter for Prometheus.

%package libs
Summary:        Library for counting events in a program's own code
License:        MIT

%description libs
With libperfcount a program counts events in its own threads and in regions of
its code, and reads the machine's counters. The counting is done by perfcountd.

%package devel
Summary:        Development files for libperfcount
License:        MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The header for C and C++, the static library, the manual page and examples.

%prep
%setup -q

%build
CFLAGS="${CFLAGS:-%{optflags}}" meson setup build --buildtype=plain --prefix=%{_prefix} \
    --libdir=%{_libdir} --sysconfdir=%{_sysconfdir} -Dauto_features=enabled -Dbpf=auto -Db_lto=true -Dtests=disabled
meson compile -C build

%install
meson install -C build --destdir %{buildroot}
install -m 644 systemd/perfcountd.conf %{buildroot}%{_sysconfdir}/perfcount

%post
systemd-sysusers perfcount.conf
if [ $1 -eq 1 ]; then
    systemctl --no-reload preset %{units} || :
fi

%preun
if [ $1 -eq 0 ]; then
    systemctl disable --now %{units} %{exporter_units} || :
fi

# An upgrade restarts the daemon, since stopping it would empty its descriptor store. The socket stays.
%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ $1 -eq 0 ] || systemctl try-restart perfcountd.service perfcount-exporter.service || :
    [ $1 -ne 0 ] || rm -rf /run/perfcountd
fi

%files
%license LICENSE
%dir %{_sysconfdir}/perfcount
%dir %{_sysconfdir}/perfcount/metrics.d
%dir %{_sysconfdir}/perfcount/perfcountd.conf.d
%config(noreplace) %{_sysconfdir}/perfcount/perfcountd.conf
%{_bindir}/perfcount*
%{_prefix}/lib/perfcount/
%{_prefix}/lib/sysusers.d/perfcount.conf
%{unitdir}/perfcount*
%{_datadir}/bash-completion/completions/perfcount
%{_datadir}/perfcount/
%{_datadir}/zsh/site-functions/_perfcount
%doc %{_datadir}/doc/perfcount/
%{_mandir}/man[1578]/perfcount*

%files libs
%license LICENSE
%{_libdir}/libperfcount.so.*

%files devel
%{_includedir}/perfcount.h
%{_libdir}/libperfcount.a
%{_libdir}/libperfcount.so
%{_libdir}/pkgconfig/perfcount.pc
%doc %{_datadir}/doc/libperfcount-dev/
%{_mandir}/man3/*
