# scripts/package defines `muster_version`, and `stage` and `sources`, the folders that this packs.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name: muster
Version: %{muster_version}
Release: 1
Summary: Scheduler for GPU clusters
License: Apache-2.0
AutoReqProv: no
Requires: glibc >= 2.34, libgcc, openssl-libs >= 1:3, shadow-utils, bash
Recommends: hwloc-libs, curl, tzdata
Suggests: bubblewrap, libpq, pmix, rclone, skopeo

%description
One binary that queues, places, runs and accounts for training and inference work.

%package slurm
Summary: Slurm's commands, served by muster
Requires: muster = %{version}-%{release}
Conflicts: slurm

%description slurm
sbatch, srun, squeue and the others, as links to muster.

%install
cp -a %{stage}/muster/. %{stage}/muster-slurm/. %{buildroot}

%post -f %{sources}/after-install

%preun -f %{sources}/before-removal

%postun -f %{sources}/after-removal

%files
%config(noreplace) /etc/muster.yaml
%config(noreplace) /etc/default/muster-agent
/usr/bin/muster
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/muster
/usr/share/fish/vendor_completions.d/muster.fish
/usr/share/zsh/site-functions/_muster
%doc /usr/share/doc/muster
%doc /usr/share/man/man1/*

%files slurm
/usr/bin/s*
