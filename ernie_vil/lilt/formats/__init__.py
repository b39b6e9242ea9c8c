"""Pages of words and boxes, from annotation files, OCR results, PDFs and scans."""
