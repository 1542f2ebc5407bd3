# make deps-numa  install QEMU and busybox, and unpack Debian's cloud kernel into the build directory
# make test-numa  run test_numa_guest.py, on a real kernel with several NUMA nodes

GUEST_KERNEL ?= build/guest/vmlinuz

.PHONY: deps-numa test-numa
deps-numa:
	$(SUDO) apt-get update -qq
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		qemu-system-x86 busybox-static cpio
	mkdir -p $(dir $(GUEST_KERNEL))
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; chmod 755 "$$scratch"; \
	package=$$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $$2; exit }'); \
	(cd "$$scratch" && apt-get download -qq "$$package" && dpkg-deb -x ./*.deb .); \
	cp "$$scratch"/boot/vmlinuz-* $(GUEST_KERNEL)

test-numa: $(BUILD)/memprof
	@test -f $(GUEST_KERNEL) && command -v qemu-system-x86_64 busybox cpio >/dev/null || \
		{ echo "The guest needs QEMU, busybox, cpio and a kernel. Get them with: make deps-numa" >&2; exit 1; }
	@MEMPROF=$(abspath $<) MEMPROF_GUEST_KERNEL=$(abspath $(GUEST_KERNEL)) \
		$(PYTHON) -m pytest -q -rfEs -p no:cacheprovider tests/emulated/test_numa_guest.py $(PYTEST_ARGS)
