package xlsxfile

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/unpack"
)

// workbook is an open file.
type workbook struct {
	file *tabular.Section
	// parts are the files in the archive, by their lower-case paths.
	parts   map[string]tabular.Input
	sheets  []sheet
	is1904  bool
	styles  []style
	strings stringTable
	// asksRecalculation says that whatever opens it is to calculate all its formulas anew, or that it was saved without calculating them.
	asksRecalculation bool
}

type sheet struct {
	name, path string
	hidden     bool
}

// openWorkbook reads all but the sheets.
func openWorkbook(ctx context.Context, input tabular.Input) (*workbook, error) {
	file, err := input.Random(ctx)
	if err != nil {
		return nil, err
	}
	w := &workbook{file: file, parts: map[string]tabular.Input{}}
	if err := w.read(ctx, openInput{input, file}); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// openInput is an input that stays open, so that its parts do not each open it again.
type openInput struct {
	tabular.Input
	file *tabular.Section
}

func (o openInput) Random(context.Context) (*tabular.Section, error) {
	return &tabular.Section{SectionReader: o.file.SectionReader, Closer: io.NopCloser(nil)}, nil
}

func (w *workbook) Close() error { return errors.Join(w.strings.Close(), w.file.Close()) }

// compoundFile is how the older .xls starts, and so does a workbook that is encrypted.
const compoundFile = "\xd0\xcf\x11\xe0"

func (w *workbook) read(ctx context.Context, input tabular.Input) error {
	var start [len(compoundFile)]byte
	if _, err := w.file.ReadAt(start[:], 0); err == nil && string(start[:]) == compoundFile {
		return errors.New("it is protected by a password, or is in the older .xls format; save it as a plain .xlsx")
	}
	entries, err := unpack.Zip(ctx, input)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		w.parts[strings.ToLower(strings.ReplaceAll(entry.Name, `\`, "/"))] = entry.Input
	}
	root, err := w.readRelations(ctx, "")
	if err != nil {
		return err
	}
	bookPath := root.ofType("officeDocument")
	related, err := w.readRelations(ctx, bookPath)
	if err != nil {
		return err
	}
	if err := w.readSheetList(ctx, bookPath, related); err != nil {
		return err
	}
	if err := w.readStyles(ctx, related.ofType("styles")); err != nil {
		return err
	}
	return w.readStrings(ctx, related.ofType("sharedStrings"))
}

func (w *workbook) readSheetList(ctx context.Context, bookPath string, related relations) error {
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool  `xml:"fullCalcOnLoad,attr"`
			OnSave *bool `xml:"calcOnSave,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name     string `xml:"name,attr"`
			State    string `xml:"state,attr"`
			Relation string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(ctx, bookPath, &book); err != nil {
		return err
	}
	w.is1904 = book.Properties.Date1904
	w.asksRecalculation = book.Calculation.OnLoad || book.Calculation.OnSave != nil && !*book.Calculation.OnSave
	for _, s := range book.Sheets {
		for _, r := range related {
			if r.ID == s.Relation && path.Base(r.Type) == "worksheet" {
				w.sheets = append(w.sheets, sheet{name: s.Name, path: r.Target, hidden: s.State == "hidden" || s.State == "veryHidden"})
			}
		}
	}
	return nil
}

// relation leads from one part to another.
type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type relations []relation

// ofType returns the path of the first part of a type, or "".
func (all relations) ofType(name string) string {
	for _, r := range all {
		if path.Base(r.Type) == name {
			return r.Target
		}
	}
	return ""
}

// readRelations returns those of a part, or of the whole file for "". Their targets are made paths in the archive.
func (w *workbook) readRelations(ctx context.Context, part string) (relations, error) {
	var list struct {
		Relations relations `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := w.decode(ctx, folder+"_rels/"+name+".rels", &list)
	for i, r := range list.Relations {
		target, isAbsolute := strings.CutPrefix(r.Target, "/")
		if !isAbsolute {
			target = path.Join(folder, target)
		}
		list.Relations[i].Target = target
	}
	return list.Relations, err
}

func (w *workbook) open(ctx context.Context, part string) (io.ReadCloser, error) {
	input, found := w.parts[strings.ToLower(part)]
	if !found {
		return nil, fmt.Errorf("it is not an XLSX workbook, since it lacks the part %q", part)
	}
	return input.Stream(ctx)
}

// decode reads a whole part, which must be no larger than a row may be.
func (w *workbook) decode(ctx context.Context, part string, into any) error {
	stream, err := w.open(ctx, part)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = xml.NewDecoder(&tabular.Bounded{Reader: stream}).Decode(into)
	if errors.Is(err, tabular.ErrRowTooLong) {
		return fmt.Errorf("its part %q is larger than the limit of %d MiB", part, tabular.MaxRowSize>>20)
	}
	return inPart(part, err)
}

// inPart words an error in a part's XML, and passes others on.
func inPart(part string, err error) error {
	if _, isSyntax := errors.AsType[*xml.SyntaxError](err); isSyntax || errors.Is(err, io.EOF) {
		return fmt.Errorf("its part %q is damaged", part)
	}
	return err
}
