# make install, make uninstall  with PREFIX (/usr/local), LIBDIR and DESTDIR
# make dist, make deb           a source archive and a Debian package, in build/

PREFIX ?= /usr/local
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
LIBDIR ?= $(PREFIX)/lib
ZSH_FUNCTIONS ?= $(PREFIX)/share/zsh/site-functions
VERSION := $(shell sed -n 's/.*MP_VERSION "\(.*\)"/\1/p' src/base/version.h)
SONAME := libmemprof.so.1
PAGES := $(notdir $(basename $(shell grep -l '^const struct mp_command mp_command_' src/cli/commands/*.c)))

.PHONY: install uninstall absolute-places dist deb
all: $(BUILD)/$(SONAME)

# From an archive, so that it takes only what the API reaches.
$(BUILD)/$(SONAME): $(BUILD)/src/library/memprof.o $(BUILD)/libinternal.a src/library/memprof.map
	$(call show,LD,$@) $(CC) $(CFLAGS) $(LDFLAGS) -shared \
		-Wl,-soname,$(SONAME),--version-script,$(lastword $^),--as-needed \
		$(filter-out %.map,$^) $(LIBS) -o $@

$(BUILD)/libinternal.a: $(filter-out %/cli/main.o %/library/memprof.o,$(OBJECTS))
	$(call show,AR,$@) rm -f $@ && $(AR) rcs $@ $^

absolute-places:
	@for place in "$(PREFIX)" "$(LIBDIR)" "$(ZSH_FUNCTIONS)"; do case $$place in /*) ;; *) \
		echo "Cannot use '$$place': give PREFIX and LIBDIR as absolute paths." >&2; exit 1;; esac; done

root = $(DESTDIR)$(PREFIX)
# memprof looks for the hook in ../lib/memprof, whatever LIBDIR is.
install: absolute-places all
	install -D -m 755 $(BUILD)/memprof "$(root)/bin/memprof"
	$(if $(HOOK),install -D -m 644 -t "$(root)/lib/memprof" $(HOOK) $(EMPTY_HOOKS))
	$(if $(HOOK),install -d "$(root)/lib/memprof/$(notdir $(HOOK_DETOUR))")
	$(if $(HOOK),cp -Pf $(HOOK_LINKS) "$(root)/lib/memprof")
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/$(SONAME)
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libmemprof.so"
	install -D -m 644 -t "$(root)/include/memprof" include/memprof/*.h
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(root)/share/man/man1" \
		"$(root)/share/bash-completion/completions" "$(DESTDIR)$(ZSH_FUNCTIONS)"
	umask 022; { printf '%s\n' "prefix=$(PREFIX)" "libdir=$(LIBDIR)" | sed 's/ /\\ /g'; \
		sed 's/@VERSION@/$(VERSION)/' packaging/memprof.pc.in; } >"$(DESTDIR)$(LIBDIR)/pkgconfig/memprof.pc"
	umask 022; $(BUILD)/memprof help --man >"$(root)/share/man/man1/memprof.1"
	umask 022; for page in $(PAGES); do \
		$(BUILD)/memprof help --man $$page >"$(root)/share/man/man1/memprof-$$page.1" || exit; done
	umask 022; $(BUILD)/memprof help --bash >"$(root)/share/bash-completion/completions/memprof"
	umask 022; $(BUILD)/memprof help --zsh >"$(DESTDIR)$(ZSH_FUNCTIONS)/_memprof"

uninstall: absolute-places
	rm -f "$(root)/bin/memprof" "$(DESTDIR)$(LIBDIR)/$(SONAME)" "$(DESTDIR)$(LIBDIR)/libmemprof.so" \
		"$(DESTDIR)$(LIBDIR)/pkgconfig/memprof.pc" "$(root)/share/man/man1/memprof.1" \
		$(PAGES:%="$(root)/share/man/man1/memprof-%.1") \
		"$(root)/share/bash-completion/completions/memprof" "$(DESTDIR)$(ZSH_FUNCTIONS)/_memprof"
	rm -rf "$(root)/lib/memprof" "$(root)/include/memprof"

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/memprof-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --exclude=__pycache__ \
		--transform 's|^|memprof-$(VERSION)/|' Makefile README.md .ci .clang-format .clang-tidy .eslintrc.json .flake8 \
		bench docs examples include mem packaging src tests topology

STAGE = $(abspath $(BUILD))/deb/debian/memprof
deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(STAGE) PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) ZSH_FUNCTIONS=/usr/share/zsh/vendor-completions
	packaging/deb.sh $(STAGE) $(VERSION) $(abspath $(BUILD))
